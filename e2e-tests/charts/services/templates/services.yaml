{{- range $name, $service := .Values.services }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $.Release.Name }}-{{ $name }}
  annotations: {{ toJson ($service.annotations | default dict) }}
spec:
  type: LoadBalancer
  ports:
    - {name: main, port: {{ $service.port }}, protocol: {{ $service.protocol | default "TCP" }}}
{{- end }}
