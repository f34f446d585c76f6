{{- include "vipam.keepsLock" . }}
{{- include "vipam.fitsAnnotation" (list . (include "vipam.settings" .)) }}
{{- if or (eq .Values.runtime "webhook") (include "vipam.reconciles" .) .Values.bootstrap.enabled -}}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "vipam.metadata" (list . "settings" .Release.Namespace) | nindent 2 }}
  {{- with include "vipam.lockAnnotations" . }}
  annotations: { {{- . -}} }
  {{- end }}
data:
  settings.yaml: | {{- include "vipam.settings" . | nindent 4 }}
{{- end }}
