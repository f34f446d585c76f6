{{- if eq .Values.runtime "kubewarden" }}
{{- $kubewarden := .Values.kubewarden }}
{{- $account := printf "%s-policy-server" (include "vipam.name" .) }}
{{- $dedicated := $kubewarden.dedicatedServer.enabled }}
{{- $server := ternary (include "vipam.serverName" .) $kubewarden.policyServer $dedicated -}}
apiVersion: policies.kubewarden.io/v1
kind: ClusterAdmissionPolicy
metadata:
  name: {{ include "vipam.policyName" (list . $server) | quote }}
  labels: {{- include "vipam.labels" (list . "policy") | nindent 4 }}
spec:
  module: {{ required "module is empty: push annotated-policy.wasm to a registry and name it here" .Values.module | quote }}
  policyServer: {{ quote $server }}
  settings: {{- include "vipam.settings" . | nindent 4 }}
  mode: protect
  mutating: true
  failurePolicy: Fail
  timeoutEvalSeconds: {{ $kubewarden.timeoutEvalSeconds }}
  timeoutSeconds: {{ add $kubewarden.timeoutEvalSeconds 2 }}
  contextAwareResources:
    - {apiVersion: v1, kind: Service}
    {{- if include "vipam.readsNamespaces" . }}
    - {apiVersion: v1, kind: Namespace}
    {{- end }}
    {{- if .Values.settings.configMap }}
    - {apiVersion: v1, kind: ConfigMap}
    {{- end }}
    {{- if or (include "vipam.isTrue" .Values.settings.checkIPAddresses) (include "vipam.guardsClusterIPs" .) }}
    - {apiVersion: networking.k8s.io/v1, kind: IPAddress}
    {{- end }}
    {{- if include "vipam.guardsClusterIPs" . }}
    - {apiVersion: networking.k8s.io/v1, kind: ServiceCIDR}
    {{- end }}
  rules: {{- include "vipam.rules" . | nindent 4 }}
  matchConditions: {{- include "vipam.matchConditions" . | nindent 4 }}
{{ include "vipam.readRights" (list . "policy" $kubewarden.namespace (ternary $account $kubewarden.serviceAccount $dedicated)) }}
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
  {{- $pods := pick .Values "affinity" "tolerations" "priorityClassName" }}
  {{- $_ := set $pods "labels" .Values.podLabels }}{{ $_ = set $pods "annotations" .Values.podAnnotations }}
  {{- range $key, $value := merge $pods (pick $kubewarden.dedicatedServer "imagePullSecret" "insecureSources" "sourceAuthorities") }}
  {{- with $value }}
  {{ $key }}: {{ toJson . }}
  {{- end }}
  {{- end }}
{{- end }}
{{- end }}
