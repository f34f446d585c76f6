{{- $policy := .Values.networkPolicy | default dict }}
{{- if $policy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "vipam.metadata" (list . "ingress" .Release.Namespace) | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: vipam
      app.kubernetes.io/instance: {{ quote .Release.Name }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: https}]
      {{- with $policy.apiServerFrom }}
      from: {{ toJson . }}
      {{- end }}
    - ports: [{port: health}]
      {{- with $policy.metricsFrom }}
      from: {{ toJson . }}
      {{- end }}
{{- end }}
