{{- /* The webhook's certificate and its registration, in one file because both need the same generated authority. */}}
{{- if eq .Values.runtime "webhook" }}
{{- $name := printf "%s-webhook" (include "vipam.name" .) }}
{{- $service := printf "%s-webhook" (include "vipam.servicePrefix" .) }}
{{- $host := printf "%s.%s.svc" $service .Release.Namespace }}
{{- $metadata := include "vipam.metadata" (list . "webhook" .Release.Namespace) }}
{{- $caBundle := .Values.webhook.caBundle }}
{{- $grant := dict "root" . "component" "webhook" "namespace" .Release.Namespace "account" $name }}
{{- if .Values.webhook.certManager.enabled }}
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {{- $metadata | nindent 2 }}
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {{- $metadata | nindent 2 }}
spec:
  secretName: {{ quote $name }}
  dnsNames: [{{ quote $host }}]
  issuerRef: {name: {{ quote $name }}}
  # It is its own authority, and the Pods see a renewal later than the API server does, so renewals are kept rare.
  duration: 87600h
  privateKey: {rotationPolicy: Never}
{{- else if include "vipam.signsItself" . }}
apiVersion: v1
kind: Secret
metadata: {{- include "vipam.metadata" (list . "webhook-tls" .Release.Namespace) | nindent 2 }}
{{- $secret := dict "apiGroups" (list "") "resources" (list "secrets") "resourceNames" (list (printf "%s-tls" $name)) "verbs" (list "get" "create" "update" "patch") }}
{{ include "vipam.grant" (merge (dict "suffix" "certificate" "within" .Release.Namespace "rules" (list $secret)) $grant) }}
{{- else }}
{{- $data := (lookup "v1" "Secret" .Release.Namespace $name).data }}
{{- if not $data }}
{{- $ca := genCA (printf "%s-ca" $name) 3650 }}
{{- $certificate := genSignedCert $name nil (list $host) 3650 $ca }}
{{- $data = dict "ca.crt" (b64enc $ca.Cert) "tls.crt" (b64enc $certificate.Cert) "tls.key" (b64enc $certificate.Key) }}
{{- end }}
{{- $caBundle = $caBundle | default (get $data "ca.crt") }}
apiVersion: v1
kind: Secret
metadata: {{- $metadata | nindent 2 }}
type: kubernetes.io/tls
data: {{- toYaml $data | nindent 2 }}
{{- end }}
{{- if or (include "vipam.signsItself" .) (not .Values.webhook.clientCASecret) }}
{{- $kind := dict "apiGroups" (list "admissionregistration.k8s.io") "resources" (list "mutatingwebhookconfigurations") }}
{{- $own := merge (dict "resourceNames" (list $name) "verbs" (list "get" "patch")) $kind }}
{{- $route := merge (dict "resourceNames" (list (printf "%s-secret-route" (include "vipam.name" .))) "verbs" (list "get" "create" "patch")) $kind }}
{{ include "vipam.grant" (merge (dict "suffix" "registration" "rules" (list $own $route)) $grant) }}
{{- end }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  {{- include "vipam.metadata" (list . "webhook" "") | nindent 2 }}
  {{- if and .Values.webhook.certManager.enabled (not $caBundle) }}
  annotations:
    cert-manager.io/inject-ca-from: {{ printf "%s/%s" .Release.Namespace $name | quote }}
  {{- end }}
webhooks:
  - name: addresses.vipam.io
    admissionReviewVersions: [v1]
    # It records what it admits in a Lease, except on a dry run.
    sideEffects: NoneOnDryRun
    failurePolicy: Fail
    timeoutSeconds: 10
    clientConfig:
      {{- if .Values.webhook.url }}
      url: {{ quote .Values.webhook.url }}
      {{- else }}
      service: {namespace: {{ quote .Release.Namespace }}, name: {{ quote $service }}, path: /mutate}
      {{- end }}
      {{- with $caBundle }}
      caBundle: {{ quote . }}
      {{- end }}
    rules: {{- include "vipam.rules" . | nindent 6 }}
    matchConditions: {{- include "vipam.matchConditions" . | nindent 6 }}
{{- end }}
