{{- if eq .Values.runtime "webhook" }}
{{- $name := printf "%s-webhook" (include "vipam.name" .) }}
{{- $metadata := include "vipam.metadata" (list . "webhook" .Release.Namespace) }}
{{- $labels := include "vipam.labels" (list . "webhook") -}}
apiVersion: v1
kind: ServiceAccount
metadata: {{- $metadata | nindent 2 }}
{{ include "vipam.readRights" (list . "webhook" .Release.Namespace $name) }}
{{- /* The replicas create this Lease themselves, so that no upgrade or sync resets it. */}}
{{- $claims := dict "apiGroups" (list "coordination.k8s.io") "resources" (list "leases") "resourceNames" (list (printf "%s-claims" $name)) "verbs" (list "get" "create" "update") }}
{{ include "vipam.grant" (dict "root" . "component" "webhook" "suffix" "claims" "within" .Release.Namespace "rules" (list $claims) "namespace" .Release.Namespace "account" $name) }}
---
apiVersion: v1
kind: Service
metadata: {{- include "vipam.serviceMetadata" (list . "webhook") | nindent 2 }}
spec:
  selector: {{- $labels | nindent 4 }}
  ports:
    - {name: https, port: 443, targetPort: https}
    - {name: metrics, port: 8080, targetPort: health}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- $metadata | nindent 2 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{- $labels | nindent 6 }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {{- $metadata | nindent 2 }}
spec:
  replicas: {{ .Values.webhook.replicas }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {{- $labels | nindent 6 }}
  template:
    metadata: {{- include "vipam.podMetadata" (list . "webhook") | nindent 6 }}
    spec:
      {{- include "vipam.pod" (list . "webhook") | nindent 6 }}
      containers:
        - name: webhook
          {{- include "vipam.container" . | nindent 10 }}
          command: [vipam-webhook]
          args:
            - --module=/usr/share/vipam/policy.wasm
            - --settings=/etc/vipam/settings/settings.yaml
            - --cert-file=/etc/vipam/tls/tls.crt
            - --key-file=/etc/vipam/tls/tls.key
            {{- if include "vipam.signsItself" . }}
            - {{ printf "--self-signed=%s" $name | quote }}
            {{- end }}
            {{- if .Values.webhook.clientCASecret }}
            - --client-ca-file=/etc/vipam/clients/ca.crt
            {{- else }}
            - {{ printf "--secret-route=%s" $name | quote }}
            {{- end }}
            {{- range .Values.webhook.extraArgs }}
            - {{ quote . }}
            {{- end }}
          ports:
            - {name: https, containerPort: 8443}
            - {name: health, containerPort: 8080}
          {{- include "vipam.probes" . | nindent 10 }}
          resources: {{- toYaml .Values.webhook.resources | nindent 12 }}
          volumeMounts:
            - {name: settings, mountPath: /etc/vipam/settings, readOnly: true}
            - {name: tls, mountPath: /etc/vipam/tls}
            {{- if .Values.webhook.clientCASecret }}
            - {name: clients, mountPath: /etc/vipam/clients, readOnly: true}
            {{- end }}
      volumes:
        - name: settings
          configMap: {name: {{ printf "%s-settings" (include "vipam.name" .) | quote }}}
        - name: tls
          {{- if include "vipam.signsItself" . }}
          emptyDir: {medium: Memory}
          {{- else }}
          secret: {secretName: {{ quote $name }}}
          {{- end }}
        {{- with .Values.webhook.clientCASecret }}
        - name: clients
          secret: {secretName: {{ quote . }}}
        {{- end }}
{{- end }}
