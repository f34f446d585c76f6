{{/* The annotations of an object that holds the settings. They tell the next upgrade that there is a lock. */}}
{{- define "vipam.lockAnnotations" -}}
{{ if .Values.lock }}vipam.io/lock: "true"{{ end }}
{{- end }}

{{/* Fails if the installed release has a lock and these values have none, since every reservation would go with it. */}}
{{- define "vipam.keepsLock" -}}
{{- if kindIs "invalid" .Values.lock }}
{{- $name := include "vipam.name" . }}
{{- $installed := list }}
{{- with lookup "v1" "ConfigMap" .Release.Namespace (printf "%s-settings" $name) }}
{{- $installed = append $installed (list .metadata (dig "data" "settings.yaml" "" . | fromYaml)) }}
{{- end }}
{{- if .Capabilities.APIVersions.Has "policies.kubewarden.io/v1" }}
{{- range (lookup "policies.kubewarden.io/v1" "ClusterAdmissionPolicy" "" "").items }}
{{- $labels := .metadata.labels | default dict }}
{{- if and (eq (get $labels "app.kubernetes.io/name") "vipam") (eq (get $labels "app.kubernetes.io/instance") $.Release.Name) }}
{{- $installed = append $installed (list .metadata (.spec.settings | default dict)) }}
{{- end }}
{{- end }}
{{- end }}
{{- range $installed }}
{{- /* A lock need not have the value `lock`. Then only the loss of all its entries shows. */}}
{{- $losesAll := and (index . 1).reservations (not $.Values.settings.reservations) }}
{{- if or (dig "annotations" "vipam.io/lock" "" (index . 0)) $losesAll }}
{{- fail "the installed release has a lock, and these values have none: add -f vipam.lock.yaml, or --set lock=false to drop its reservations" }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}

{{/*
Fails on settings that Argo CD or `kubectl apply` could not apply. They copy each object into an annotation, and the
annotations of an object may have 256 KiB. Helm itself makes no such copy. Takes (list $ settings), the latter as YAML.
*/}}
{{- define "vipam.fitsAnnotation" -}}
{{- $size := index . 1 | toJson | len }}
{{- if and (gt $size 250000) (not (include "vipam.seesCluster" (index . 0))) }}
{{- fail (printf "the settings have %d bytes, and client-side apply has room for 250,000: prune the lock, or install with Helm or Flux" $size) }}
{{- end }}
{{- end }}
