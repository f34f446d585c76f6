{{- /* Stops an upgrade before invalid settings replace the ones that the next Pod must start on. */}}
{{- if and (eq .Values.runtime "webhook") (not .Values.webhook.url) }}
{{- $metadata := include "vipam.metadata" (list . "check" .Release.Namespace) | fromYaml }}
{{- $_ := set $metadata "annotations" (dict "helm.sh/hook" "pre-upgrade" "helm.sh/hook-output-log-policy" "hook-failed"
  "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded") }}
apiVersion: v1
kind: ConfigMap
metadata: {{- toYaml $metadata | nindent 2 }}
data:
  settings.yaml: | {{- include "vipam.settings" . | nindent 4 }}
---
apiVersion: batch/v1
kind: Job
{{- /* A Job cannot be changed, so for `helm template | kubectl apply` each is a new one. */}}
{{- $suffix := print .Chart.Version (toJson .Values) | sha256sum | trunc 6 }}
metadata: {{- merge (dict "name" (printf "%s-%s" $metadata.name $suffix)) $metadata | toYaml | nindent 2 }}
spec:
  backoffLimit: 0
  ttlSecondsAfterFinished: 3600
  template:
    metadata: {{- include "vipam.podMetadata" (list . "check") | nindent 6 }}
    spec:
      {{- include "vipam.pod" (list . "check") | nindent 6 }}
      restartPolicy: Never
      containers:
        - name: check
          {{- include "vipam.container" . | nindent 10 }}
          command: [vipam, check, /etc/vipam/settings.yaml]
          resources: {{- toYaml .Values.reconciler.resources | nindent 12 }}
          volumeMounts:
            - {name: settings, mountPath: /etc/vipam, readOnly: true}
      volumes:
        - {name: settings, configMap: {name: {{ quote $metadata.name }}}}
{{- end }}
