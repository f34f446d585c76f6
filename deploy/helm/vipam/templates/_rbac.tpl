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
{{ include "vipam.configMapGrant" (list $grant "pools" . (list "get")) }}
{{- end }}
{{- with include "vipam.memory" $root | fromYaml }}
{{- $keeps := and (eq $grant.component "reconciler") (not $root.Values.reconciler.readOnly) }}
{{ include "vipam.configMapGrant" (list $grant "memory" . (ternary (list "get" "create" "patch") (list "get") $keeps)) }}
{{- end }}
{{- end }}

{{/* Rights to one ConfigMap. Takes (list grant suffix configMap verbs). */}}
{{- define "vipam.configMapGrant" -}}
{{- $object := index . 2 -}}
{{- $rule := dict "apiGroups" (list "") "resources" (list "configmaps") "resourceNames" (list (toString $object.name | trim)) "verbs" (index . 3) -}}
{{ include "vipam.grant" (merge (dict "suffix" (index . 1) "within" (toString $object.namespace | trim) "rules" (list $rule)) (index . 0)) }}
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
