{{- /* `helm test`. Its rights last only while it runs. Argo CD and `helm template` have no use for it. */}}
{{- if and .Values.image.repository (include "vipam.seesCluster" .) }}
{{- $metadata := include "vipam.metadata" (list . "test" .Release.Namespace) | fromYaml }}
{{- $annotations := dict "helm.sh/hook" "test" "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded,hook-failed" }}
{{- $_ := set $metadata "annotations" $annotations }}
apiVersion: v1
kind: ServiceAccount
metadata: {{- toYaml $metadata | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{- toYaml $metadata | nindent 2 }}
rules:
  - {apiGroups: [""], resources: [services], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{- toYaml $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ quote $metadata.name }}}
subjects:
  - {kind: ServiceAccount, namespace: {{ quote .Release.Namespace }}, name: {{ quote $metadata.name }}}
---
apiVersion: v1
kind: Pod
{{- $pod := merge (include "vipam.podMetadata" (list . "test") | fromYaml) (deepCopy $metadata) }}
{{- $_ = mergeOverwrite $pod.annotations (dict "helm.sh/hook-weight" "1" "helm.sh/hook-output-log-policy" "hook-failed"
  "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded") }}
metadata: {{- toYaml $pod | nindent 2 }}
spec:
  {{- include "vipam.pod" (list . "test") | nindent 2 }}
  restartPolicy: Never
  containers:
    - name: test
      {{- include "vipam.container" . | nindent 6 }}
      command: [vipam, probe, --wait=120]
      {{- $classes := include "vipam.classes" .Values.settings | fromJsonArray }}
      {{- if and $classes (not (has "" $classes)) }}
      args: [{{ print "--class=" (first $classes) | quote }}]
      {{- end }}
      resources: {{- toYaml .Values.reconciler.resources | nindent 8 }}
{{- end }}
