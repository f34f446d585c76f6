{{- if or (eq .Values.runtime "webhook") (include "vipam.reconciles" .) .Values.bootstrap.enabled -}}
apiVersion: v1
kind: ConfigMap
metadata: {{- include "vipam.metadata" (list . "settings" .Release.Namespace) | nindent 2 }}
data:
  settings.yaml: | {{- include "vipam.settings" . | nindent 4 }}
{{- end }}
