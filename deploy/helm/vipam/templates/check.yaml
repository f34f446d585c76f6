{{- /* Stops invalid settings before a Pod must start on them. Argo CD runs these hooks as PreSync, and Flux as Helm does. */}}
{{- if and .Values.image.repository (not .Values.webhook.url) }}
{{- /* A policy-server that is shared would stall with every policy on it, so there the first install is checked too. */}}
{{- $hooks := ternary "pre-install,pre-upgrade" "pre-upgrade" (eq .Values.runtime "kubewarden") }}
{{- $metadata := include "vipam.metadata" (list . "check" .Release.Namespace) | fromYaml }}
{{- $_ := set $metadata "annotations" (dict "helm.sh/hook" $hooks "helm.sh/hook-output-log-policy" "hook-failed"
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
