{{/* Takes (list $ component). The chart's own labels come first, since selectors go by them. */}}
{{- define "vipam.podMetadata" -}}
{{- $root := index . 0 }}{{ $values := $root.Values -}}
{{- /* A mounted ConfigMap can be a minute late. With new Pods, the settings are in force once the rollout is done. */ -}}
{{- $checksum := dict "vipam.io/settings-checksum" (include "vipam.settings" $root | sha256sum) -}}
{{- /* A Job's template cannot change, and this Job keeps its name. */ -}}
{{- if eq (index . 1) "bootstrap" }}{{ $checksum = dict }}{{ end -}}
labels: {{- merge (include "vipam.labels" . | fromYaml) ($values.podLabels | default dict) | toYaml | nindent 2 }}
annotations: {{- merge $checksum ($values.podAnnotations | default dict) | toYaml | nindent 2 }}
{{- end }}

{{/* What all of vipam's Pods have in common. Takes (list $ component). */}}
{{- define "vipam.pod" -}}
{{- $root := index . 0 -}}
{{- if eq (index . 1) "check" -}}
automountServiceAccountToken: false
{{- else -}}
serviceAccountName: {{ printf "%s-%s" (include "vipam.name" $root) (index . 1) | quote }}
{{- end }}
{{- /* The image names its user, and OpenShift picks another. */}}
securityContext:
  runAsNonRoot: true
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
{{- range $key, $value := pick $root.Values "affinity" "nodeSelector" "tolerations" "priorityClassName" }}
{{- with $value }}
{{ $key }}: {{ toJson . }}
{{- end }}
{{- end }}
{{- end }}

{{- define "vipam.container" -}}
{{- $repository := required "image.repository is empty: install the chart that `make publish` pushes, or name the image" .Values.image.repository -}}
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
