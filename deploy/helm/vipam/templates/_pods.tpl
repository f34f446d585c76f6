{{/* Takes (list $ component). The chart's own labels come first, since selectors go by them. */}}
{{- define "vipam.podMetadata" -}}
{{- $values := (index . 0).Values -}}
labels: {{- merge (include "vipam.labels" . | fromYaml) ($values.podLabels | default dict) | toYaml | nindent 2 }}
{{- with $values.podAnnotations }}
annotations: {{- toYaml . | nindent 2 }}
{{- end }}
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
{{- range $key, $value := pick $root.Values "affinity" "nodeSelector" "tolerations" "priorityClassName" }}
{{- with $value }}
{{ $key }}: {{ toJson . }}
{{- end }}
{{- end }}
{{- end }}

{{- define "vipam.container" -}}
{{- $repository := required "image.repository is empty: run `make image` and push the image" .Values.image.repository -}}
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
