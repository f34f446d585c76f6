{{- define "vipam.name" -}}
{{ .Release.Name | trunc 50 | trimSuffix "-" | trimSuffix "." }}
{{- end }}

{{/* A Service's name can have no dot and no digit in front, though a release's can. */}}
{{- define "vipam.servicePrefix" -}}
{{ regexReplaceAll "^([0-9])" (include "vipam.name" . | replace "." "-") "v${1}" }}
{{- end }}

{{/* "true" under a real install or upgrade. `helm template` and Argo CD see no cluster. */}}
{{- define "vipam.seesCluster" -}}
{{ if lookup "v1" "Service" "default" "kubernetes" }}true{{ end }}
{{- end }}

{{/*
"true" if the webhook makes its own certificate, since one that the chart made would change at each render. It goes on
doing so when Helm adopts such an install, because the old Pods would put their authority back.
*/}}
{{- define "vipam.signsItself" -}}
{{- if not (or .Values.webhook.certManager.enabled .Values.webhook.url) -}}
{{- $didSoFar := lookup "v1" "Secret" .Release.Namespace (printf "%s-webhook-tls" (include "vipam.name" .)) -}}
{{ if or $didSoFar (not (include "vipam.seesCluster" .)) }}true{{ end }}
{{- end }}
{{- end }}

{{/* The metadata of one component's Service. Takes (list $ component). */}}
{{- define "vipam.serviceMetadata" -}}
{{- $root := index . 0 -}}
{{- $metadata := include "vipam.metadata" (list $root (index . 1) $root.Release.Namespace) | fromYaml -}}
{{ set $metadata "name" (printf "%s-%s" (include "vipam.servicePrefix" $root) (index . 1)) | toYaml }}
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
{{- $settings := deepCopy (.Values.settings | default dict) -}}
{{- with .Values.addresses }}
{{- if $settings.pools }}{{ fail "both addresses and settings.pools are set; put those addresses in a pool" }}{{ end }}
{{- $_ := set $settings "pools" (list (dict "name" "default" "addresses" .)) }}
{{- end }}
{{- if not $settings }}{{ fail "settings is empty: set addresses, such as 192.0.2.200-192.0.2.250, or settings.pools" }}{{ end -}}
{{- include "vipam.checkSettings" $settings -}}
{{- with include "vipam.memory" . | fromYaml }}{{ $_ := set $settings "memory" . }}{{ end -}}
{{- /* One line for each entry, since a large lock has little room. */ -}}
{{- range $owner, $addresses := $settings.reservations }}
{{- if kindIs "slice" $addresses }}{{ $_ := set $settings.reservations $owner (join "," $addresses) }}{{ end }}
{{- end -}}
{{ toYaml $settings }}
{{- end }}

{{/* The namespace and name of the memory's ConfigMap, if any. The reconciler creates it, so that no sync resets it. */}}
{{- define "vipam.memory" -}}
{{- if .Values.settings.memory }}{{ toYaml .Values.settings.memory }}
{{- else if include "vipam.remembers" . }}{{ toYaml (dict "namespace" .Release.Namespace "name" (printf "%s-memory" (include "vipam.name" .))) }}
{{- end }}
{{- end }}

{{/* "true" if the reconciler runs. Unless the values say, it does wherever there is an image to run it from. */}}
{{- define "vipam.reconciles" -}}
{{- $enabled := .Values.reconciler.enabled -}}
{{ if or $enabled .Values.remember (and (kindIs "invalid" $enabled) .Values.image.repository) }}true{{ end }}
{{- end }}

{{/* "true" if the memory is kept. Unless the values say, it is wherever the reconciler may write. */}}
{{- define "vipam.remembers" -}}
{{- $writes := and (include "vipam.reconciles" .) (not .Values.reconciler.readOnly) -}}
{{ if or .Values.remember (and (kindIs "invalid" .Values.remember) $writes) }}true{{ end }}
{{- end }}

{{/* The mistakes that the schema cannot see. Invalid settings stop a policy-server, with every policy on it. */}}
{{- define "vipam.checkSettings" -}}
{{- $sources := dict -}}
{{- range $key, $value := . }}
{{- if and (has $key (list "pools" "configMap")) $value }}{{ $_ := set $sources $key true }}{{ end }}
{{- if and (regexMatch "^(cidr|range)-" $key) (not (kindIs "invalid" $value)) }}{{ $_ := set $sources "kube-vip's keys" true }}{{ end }}
{{- end }}
{{- if ne (len $sources) 1 }}
{{- fail (printf "settings needs exactly one of pools, configMap and kube-vip's cidr- and range- keys, but has %d" (len $sources)) }}
{{- end }}
{{- $names := dict -}}
{{- range .pools }}
{{- $name := toString .name | trim }}
{{- if hasKey $names $name }}{{ fail (printf "settings has two pools named %q" $name) }}{{ end }}
{{- $_ := set $names $name true }}
{{- end }}
{{- end }}

{{/* "true" if a value is true as the policy reads it, where " True" counts. */}}
{{- define "vipam.isTrue" -}}
{{ if eq (toString . | trim | lower) "true" }}true{{ end }}
{{- end }}

{{- define "vipam.readsNamespaces" -}}
{{ range .Values.settings.pools }}{{ if or (kindIs "map" .namespaceSelector) (not (kindIs "invalid" (.quota).perNamespaceLabel)) }}true{{ end }}{{ end }}
{{- end }}

{{/* "true" unless the settings turn the ClusterIP guard off. YAML 1.1 reads a bare `off` as false. */}}
{{- define "vipam.guardsClusterIPs" -}}
{{- if not (kindIs "invalid" .Values.settings.clusterIPGuard) }}{{ include "vipam.isTrue" .Values.settings.clusterIPGuard }}
{{- else if not (has (toString .Values.settings.raceGuard | trim | lower) (list "off" "false")) }}true
{{- end }}
{{- end }}

{{/* Kubewarden puts "kubewarden-policy-server-" and this name in a label, which leaves it 38 characters. */}}
{{- define "vipam.serverName" -}}
{{- $name := include "vipam.name" . | replace "." "-" -}}
{{- if gt (len $name) 24 }}{{ $name = printf "%s-%s" (trunc 15 $name | trimAll "-.") (sha256sum .Release.Name | trunc 8) }}{{ end -}}
{{ $name }}-policy-server
{{- end }}

{{/*
A policy cannot move to another PolicyServer, so it is replaced by one of another name. One that is on the right server
keeps its name, because a new one is not in force at once. Takes (list $ server).
*/}}
{{- define "vipam.policyName" -}}
{{- $root := index . 0 }}{{ $server := index . 1 -}}
{{- $plain := include "vipam.name" $root -}}
{{- $marked := printf "%s-%s" $plain (sha256sum $server | trunc 8) -}}
{{- $installed := dict -}}
{{- if $root.Capabilities.APIVersions.Has "policies.kubewarden.io/v1" }}
{{- range list $plain $marked }}
{{- with lookup "policies.kubewarden.io/v1" "ClusterAdmissionPolicy" "" . }}{{ $_ := set $installed .metadata.name .spec.policyServer }}{{ end }}
{{- end }}
{{- end }}
{{- if eq (get $installed $plain) $server }}{{ $plain }}
{{- else if or $installed $root.Values.kubewarden.dedicatedServer.enabled }}{{ $marked }}
{{- else }}{{ $plain }}
{{- end }}
{{- end }}
