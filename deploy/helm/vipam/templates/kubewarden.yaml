{{- if eq .Values.runtime "kubewarden" }}
{{- if and (not (.Capabilities.APIVersions.Has "policies.kubewarden.io/v1")) (include "vipam.seesCluster" .) }}
{{- fail "this cluster has no Kubewarden: add --set runtime=webhook for vipam's own webhook, or install Kubewarden first" }}
{{- end }}
{{- $kubewarden := .Values.kubewarden }}
{{- $account := printf "%s-policy-server" (include "vipam.name" .) }}
{{- $dedicated := $kubewarden.dedicatedServer.enabled }}
{{- $server := ternary (include "vipam.serverName" .) $kubewarden.policyServer $dedicated }}
{{- $name := include "vipam.policyName" (list . $server) }}
{{- $reader := ternary $account $kubewarden.serviceAccount $dedicated -}}
apiVersion: policies.kubewarden.io/v1
kind: ClusterAdmissionPolicy
metadata:
  name: {{ quote $name }}
  labels: {{- include "vipam.labels" (list . "policy") | nindent 4 }}
  {{- $annotations := include "vipam.lockAnnotations" . | fromYaml }}
  {{- /* It tells `vipam doctor` that the second policy is missing on purpose. */}}
  {{- if not (include "vipam.rechecks" .) }}{{ $_ := set $annotations "vipam.io/recheck" "false" }}{{ end }}
  {{- with $annotations }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  {{- include "vipam.policySpec" (list . $server false) | nindent 2 }}
  settings: {{- include "vipam.settings" . | nindent 4 }}
  mutating: true
  rules: {{- include "vipam.rules" . | nindent 4 }}
  matchConditions: {{- include "vipam.matchConditions" . | nindent 4 }}
{{ include "vipam.readRights" (list . "policy" $kubewarden.namespace $reader) }}
{{- if include "vipam.rechecks" . }}
{{- $role := dict "serviceAccount" (dict "namespace" $kubewarden.namespace "name" $reader) }}
{{- $settings := set (include "vipam.settings" . | fromYaml) "recheck" $role }}
---
apiVersion: policies.kubewarden.io/v1
kind: ClusterAdmissionPolicy
metadata:
  name: {{ printf "%s-recheck" $name | quote }}
  labels: {{- include "vipam.labels" (list . "recheck") | nindent 4 }}
spec:
  {{- include "vipam.policySpec" (list . $server true) | nindent 2 }}
  settings: {{- toYaml $settings | nindent 4 }}
  mutating: false
  backgroundAudit: false
  rules:
    - {apiGroups: [""], apiVersions: [v1], resources: [services], operations: [CREATE]}
  matchConditions:
    - name: served
      expression: |-
        {{- include "vipam.served" (dict "of" "object" "specOf" "object" "settings" .Values.settings) | nindent 8 }}
    - name: to-be-stored
      expression: "!request.?dryRun.orValue(false)"
{{- $rules := list
  (dict "apiGroups" (list "networking.k8s.io") "resources" (list "ipaddresses") "verbs" (list "get" "list" "watch"))
  (dict "apiGroups" (list "authorization.k8s.io") "resources" (list "subjectaccessreviews") "verbs" (list "create")) }}
{{ include "vipam.grant" (dict "root" . "component" "recheck" "suffix" "read" "namespace" $kubewarden.namespace "account" $reader "rules" $rules) }}
{{- end }}
{{- if $dedicated }}
---
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "vipam.metadata" (list . "policy-server" $kubewarden.namespace) | nindent 2 }}
---
apiVersion: policies.kubewarden.io/v1
kind: PolicyServer
metadata:
  name: {{ quote $server }}
  labels: {{- include "vipam.labels" (list . "policy-server") | nindent 4 }}
spec:
  image: {{ required "kubewarden.dedicatedServer.image is empty" $kubewarden.dedicatedServer.image | quote }}
  replicas: {{ $kubewarden.dedicatedServer.replicas }}
  maxUnavailable: 1
  serviceAccountName: {{ quote $account }}
  env:
    {{- /* A recheck that waits holds a worker, and the default is one for each CPU. */}}
    - {name: KUBEWARDEN_WORKERS, value: "8"}
    {{- /* Otherwise it would not start on invalid settings, and Kubewarden could not roll out their correction. */}}
    - {name: KUBEWARDEN_CONTINUE_ON_ERRORS, value: "true"}
  {{- $pods := pick .Values "affinity" "tolerations" "priorityClassName" }}
  {{- $_ := set $pods "labels" .Values.podLabels }}{{ $_ = set $pods "annotations" .Values.podAnnotations }}
  {{- range $key, $value := merge $pods (pick $kubewarden.dedicatedServer "imagePullSecret" "insecureSources" "sourceAuthorities") }}
  {{- with $value }}
  {{ $key }}: {{ toJson . }}
  {{- end }}
  {{- end }}
{{- end }}
{{- end }}
