{{- define "vipam.name" -}}
{{ .Release.Name | trunc 50 | trimSuffix "-" }}
{{- end }}

{{/* The metadata of one component's objects. Takes (list $ component namespace). */}}
{{- define "vipam.metadata" -}}
{{- $root := index . 0 -}}
name: {{ printf "%s-%s" (include "vipam.name" $root) (index . 1) | quote }}
{{- with index . 2 }}
namespace: {{ quote . }}
{{- end }}
labels: {{- include "vipam.labels" (list $root (index . 1)) | nindent 2 }}
{{- end }}

{{/* Takes (list $ component). */}}
{{- define "vipam.labels" -}}
app.kubernetes.io/name: vipam
app.kubernetes.io/instance: {{ (index . 0).Release.Name | quote }}
app.kubernetes.io/component: {{ index . 1 }}
{{- end }}

{{- define "vipam.settings" -}}
{{- if not .Values.settings }}{{ fail "settings is empty: set settings.pools" }}{{ end -}}
{{ toYaml .Values.settings }}
{{- end }}

{{/* "true" if a value is true as the policy reads it, where " True" counts. */}}
{{- define "vipam.isTrue" -}}
{{ if eq (toString . | trim | lower) "true" }}true{{ end }}
{{- end }}

{{- define "vipam.readsNamespaces" -}}
{{ range .Values.settings.pools }}{{ if kindIs "map" .namespaceSelector }}true{{ end }}{{ end }}
{{- end }}

{{/* "true" unless the settings turn the ClusterIP guard off. YAML 1.1 reads a bare `off` as false. */}}
{{- define "vipam.guardsClusterIPs" -}}
{{- if not (kindIs "invalid" .Values.settings.clusterIPGuard) }}{{ include "vipam.isTrue" .Values.settings.clusterIPGuard }}
{{- else if not (has (toString .Values.settings.raceGuard | trim | lower) (list "off" "false")) }}true
{{- end }}
{{- end }}

{{/* A ServiceAccount's right to read what the settings need. Takes (list $ component namespace account). */}}
{{- define "vipam.readRights" -}}
{{- $root := index . 0 -}}
{{- $rules := list (dict "apiGroups" (list "") "resources" (list "services") "verbs" (list "get" "list" "watch")) -}}
{{- if include "vipam.readsNamespaces" $root }}
{{- $rules = append $rules (dict "apiGroups" (list "") "resources" (list "namespaces") "verbs" (list (ternary "list" "get" (eq (index . 1) "reconciler")))) -}}
{{- end }}
{{- if include "vipam.isTrue" $root.Values.settings.checkIPAddresses }}
{{- $rules = append $rules (dict "apiGroups" (list "networking.k8s.io") "resources" (list "ipaddresses") "verbs" (list "get" "list" "watch")) -}}
{{- end }}
{{- if and (include "vipam.guardsClusterIPs" $root) (ne (index . 1) "reconciler") }}
{{- $rules = append $rules (dict "apiGroups" (list "networking.k8s.io") "resources" (list "servicecidrs") "resourceNames" (list "kubernetes") "verbs" (list "get")) -}}
{{- $rules = append $rules (dict "apiGroups" (list "networking.k8s.io") "resources" (list "ipaddresses") "verbs" (ternary (list "get" "list" "watch") (list "get") (eq (index . 1) "webhook"))) -}}
{{- end }}
{{- $grant := dict "root" $root "component" (index . 1) "namespace" (index . 2) "account" (index . 3) -}}
{{ include "vipam.grant" (merge (dict "suffix" "read" "rules" $rules) $grant) }}
{{- with $root.Values.settings.configMap }}
{{- $rule := dict "apiGroups" (list "") "resources" (list "configmaps") "resourceNames" (list (toString .name | trim)) "verbs" (list "get") }}
{{ include "vipam.grant" (merge (dict "suffix" "pools" "within" (toString .namespace | trim) "rules" (list $rule)) $grant) }}
{{- end }}
{{- end }}

{{/* A role and its binding: in the namespace .within, or for the whole cluster. */}}
{{- define "vipam.grant" -}}
{{- $kind := ternary "Role" "ClusterRole" (hasKey . "within") -}}
{{- $name := printf "%s-%s-%s" (include "vipam.name" .root) .component .suffix -}}
{{- $metadata := dict "name" $name "labels" (include "vipam.labels" (list .root .component) | fromYaml) -}}
{{- with .within }}{{ $_ := set $metadata "namespace" . }}{{ end -}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata: {{- toYaml $metadata | nindent 2 }}
rules: {{- toYaml .rules | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata: {{- toYaml $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ quote $name }}}
subjects:
  - {kind: ServiceAccount, namespace: {{ quote .namespace }}, name: {{ quote .account }}}
{{- end }}

{{/* What all of vipam's Pods have in common. Takes (list $ component). */}}
{{- define "vipam.pod" -}}
{{- $root := index . 0 -}}
serviceAccountName: {{ printf "%s-%s" (include "vipam.name" $root) (index . 1) | quote }}
securityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  seccompProfile: {type: RuntimeDefault}
topologySpreadConstraints:
  - maxSkew: 1
    topologyKey: kubernetes.io/hostname
    whenUnsatisfiable: ScheduleAnyway
    labelSelector:
      matchLabels: {{- include "vipam.labels" . | nindent 8 }}
{{- with $root.Values.image.pullSecrets }}
imagePullSecrets:
{{- range . }}
  - name: {{ quote . }}
{{- end }}
{{- end }}
{{- range $key, $value := pick $root.Values "nodeSelector" "tolerations" "priorityClassName" }}
{{- with $value }}
{{ $key }}: {{ toJson . }}
{{- end }}
{{- end }}
{{- end }}

{{- define "vipam.container" -}}
{{- $repository := required "image.repository is empty: build the Dockerfile and push the image" .Values.image.repository -}}
image: {{ printf "%s:%s" $repository (.Values.image.tag | default (printf "v%s" .Chart.AppVersion)) | quote }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{- define "vipam.probes" -}}
readinessProbe:
  httpGet: {path: /readyz, port: health}
  periodSeconds: 2
livenessProbe:
  httpGet: {path: /healthz, port: health}
startupProbe:
  httpGet: {path: /healthz, port: health}
  periodSeconds: 2
  failureThreshold: 60
{{- end }}
