{{- if or (include "vipam.reconciles" .) .Values.bootstrap.enabled }}
{{- $name := printf "%s-reconciler" (include "vipam.name" .) }}
{{- $metadata := include "vipam.metadata" (list . "reconciler" .Release.Namespace) }}
{{- $settings := printf "%s-settings" (include "vipam.name" .) }}
{{- $grant := dict "root" . "component" "reconciler" "namespace" .Release.Namespace "account" $name }}
{{- $rules := list
  (dict "apiGroups" (list "") "resources" (list "services") "verbs" (list "patch"))
  (dict "apiGroups" (list "events.k8s.io") "resources" (list "events") "verbs" (list "create" "patch")) }}
{{- if has "--publish-status" .Values.reconciler.extraArgs }}
{{- if .Values.reconciler.readOnly }}{{ fail "reconciler.readOnly cannot go with --publish-status, which writes" }}{{ end }}
{{- $rules = append $rules (dict "apiGroups" (list "") "resources" (list "services/status") "verbs" (list "patch")) }}
{{- end }}
{{- if and .Values.remember .Values.reconciler.readOnly }}{{ fail "reconciler.readOnly cannot go with remember, which writes" }}{{ end }}
{{- $leases := dict "apiGroups" (list "coordination.k8s.io") "resources" (list "leases") }}
{{- /* On OpenShift, it takes the right to delete an older Lease to give it an owner. */}}
{{- $own := list (merge (dict "verbs" (list "get" "create" "update")) $leases)
  (merge (dict "resourceNames" (list $name) "verbs" (list "delete")) $leases) }}
apiVersion: v1
kind: ServiceAccount
metadata: {{- $metadata | nindent 2 }}
{{ include "vipam.readRights" (list . "reconciler" .Release.Namespace $name) }}
{{- if or .Values.bootstrap.enabled (not .Values.reconciler.readOnly) }}
{{ include "vipam.grant" (merge (dict "suffix" "write" "rules" $rules) $grant) }}
{{- end }}
{{- if include "vipam.reconciles" . }}
{{- $labels := include "vipam.labels" (list . "reconciler") }}
{{- if not .Values.reconciler.readOnly }}
{{ include "vipam.grant" (merge (dict "suffix" "lease" "within" .Release.Namespace "rules" $own) $grant) }}
{{- end }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {{- $metadata | nindent 2 }}
spec:
  replicas: {{ .Values.reconciler.replicas }}
  selector:
    matchLabels: {{- $labels | nindent 6 }}
  template:
    metadata: {{- include "vipam.podMetadata" (list . "reconciler") | nindent 6 }}
    spec:
      {{- include "vipam.pod" (list . "reconciler") | nindent 6 }}
      containers:
        - name: reconciler
          {{- include "vipam.container" . | nindent 10 }}
          command: [vipam, reconcile]
          args:
            - --watch
            - --settings=/etc/vipam/settings.yaml
            - {{ ternary "--read-only" (printf "--lease=%s/%s" .Release.Namespace $name) (not (empty .Values.reconciler.readOnly)) | quote }}
            - --health-listen=0.0.0.0:8080
            {{- range .Values.reconciler.extraArgs }}
            - {{ quote . }}
            {{- end }}
          ports:
            - {name: health, containerPort: 8080}
          {{- include "vipam.probes" . | nindent 10 }}
          resources: {{- toYaml .Values.reconciler.resources | nindent 12 }}
          volumeMounts:
            - {name: settings, mountPath: /etc/vipam, readOnly: true}
      volumes:
        - {name: settings, configMap: {name: {{ quote $settings }}}}
{{- end }}
{{- if .Values.bootstrap.enabled }}
---
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "vipam.metadata" (list . "bootstrap" .Release.Namespace) | nindent 2 }}
  annotations:
    helm.sh/hook: post-install
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 2
  template:
    metadata: {{- include "vipam.podMetadata" (list . "bootstrap") | nindent 6 }}
    spec:
      {{- include "vipam.pod" (list . "reconciler") | nindent 6 }}
      restartPolicy: Never
      containers:
        - name: bootstrap
          {{- include "vipam.container" . | nindent 10 }}
          # A Service that cannot be mended is no reason to fail the install, or to try again.
          command: [vipam, reconcile, --settings=/etc/vipam/settings.yaml, --wait=280, --exit-zero]
          resources: {{- toYaml .Values.reconciler.resources | nindent 12 }}
          volumeMounts:
            - {name: settings, mountPath: /etc/vipam, readOnly: true}
      volumes:
        - {name: settings, configMap: {name: {{ quote $settings }}}}
{{- end }}
{{- end }}
