{{- $monitoring := .Values.monitoring | default dict }}
{{- $hasWebhook := eq .Values.runtime "webhook" }}
{{- if $monitoring.enabled }}
{{- if not (or $hasWebhook (include "vipam.reconciles" .)) }}
{{- fail "monitoring has nothing to scrape: set reconciler.enabled, with reconciler.readOnly for the gauges alone" }}
{{- end }}
{{- $metadata := include "vipam.metadata" (list . "monitoring" .Release.Namespace) | fromYaml }}
{{- $_ := merge $metadata.labels ($monitoring.labels | default dict) }}
{{- $ours := printf "namespace=%q, job=~%q" .Release.Namespace (printf "%s-(webhook|reconciler)" (include "vipam.servicePrefix" .)) }}
{{- if include "vipam.reconciles" . }}
apiVersion: v1
kind: Service
metadata: {{- include "vipam.serviceMetadata" (list . "reconciler") | nindent 2 }}
spec:
  clusterIP: None
  selector: {{- include "vipam.labels" (list . "reconciler") | nindent 4 }}
  ports:
    - {name: metrics, port: 8080, targetPort: health}
{{- end }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata: {{- toYaml $metadata | nindent 2 }}
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: vipam
      app.kubernetes.io/instance: {{ quote .Release.Name }}
  endpoints:
    - port: metrics
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {{- toYaml $metadata | nindent 2 }}
spec:
  groups:
    - name: vipam
      rules:
        {{- if $hasWebhook }}
        - alert: VipamWebhookDown
          expr: {{ printf "absent(vipam_webhook_ready{%s} == 1)" $ours | quote }}
          for: 2m
          labels: {severity: critical}
          annotations: {summary: "No replica of vipam's webhook is ready, so new LoadBalancers fail."}
        - alert: VipamFilesRefused
          expr: {{ printf "vipam_webhook_files_valid{%s} == 0" $ours | quote }}
          for: 5m
          labels: {severity: warning}
          annotations: {summary: "vipam's webhook refuses its new {{ "{{ $labels.what }}" }}, and a new Pod will not start."}
        - alert: VipamClaimsNotShared
          expr: {{ printf "vipam_webhook_claims_shared{%s} == 0" $ours | quote }}
          for: 5m
          labels: {severity: warning}
          annotations: {summary: "A replica of vipam's webhook cannot share its claims, so it answers 429 or decides on its own."}
        {{- end }}
        {{- if include "vipam.reconciles" . }}
        - alert: VipamDuplicateAddress
          expr: {{ printf "max(vipam_duplicates{%s}) > 0" $ours | quote }}
          for: 5m
          labels: {severity: critical}
          annotations: {summary: "Two Services hold one address. Run vipam doctor."}
        - alert: VipamServicePending
          expr: {{ printf "max(vipam_pending_services{%s}) > 0" $ours | quote }}
          for: 10m
          labels: {severity: warning}
          annotations: {summary: "A LoadBalancer has no address. Run vipam doctor."}
        # A pool of a few addresses is usually meant to be full.
        - alert: VipamPoolNearlyFull
          expr: {{ printf "max by (pool, family) (vipam_pool_free{%s} <= vipam_pool_used / 9 and vipam_pool_used >= 5)" $ours | quote }}
          for: 30m
          labels: {severity: warning}
          annotations: {summary: "Pool {{ "{{ $labels.pool }}" }} has used 90% of its {{ "{{ $labels.family }}" }} addresses."}
        {{- end }}
{{- end }}
