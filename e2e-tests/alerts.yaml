# Cases for `promtool test rules`. The test renders the chart's alerts to rules.json.
rule_files: [rules.json]
tests:
  - name: a healthy cluster, in which one replica is unready and a pool of one address is full
    interval: 1m
    input_series:
      - {series: 'vipam_webhook_ready{namespace="vipam", job="vipam-webhook", pod="a"}', values: 1+0x40}
      - {series: 'vipam_webhook_ready{namespace="vipam", job="vipam-webhook", pod="b"}', values: 0+0x40}
      - {series: 'vipam_webhook_files_valid{namespace="vipam", job="vipam-webhook", what="settings"}', values: 1+0x40}
      - {series: 'vipam_webhook_claims_shared{namespace="vipam", job="vipam-webhook"}', values: 1+0x40}
      - {series: 'vipam_duplicates{namespace="vipam", job="vipam-reconciler"}', values: 0+0x40}
      - {series: 'vipam_pending_services{namespace="vipam", job="vipam-reconciler"}', values: 0+0x40}
      - {series: 'vipam_pool_used{namespace="vipam", job="vipam-reconciler", pool="lan", family="IPv4"}', values: 44+0x40}
      - {series: 'vipam_pool_free{namespace="vipam", job="vipam-reconciler", pool="lan", family="IPv4"}', values: 6+0x40}
      - {series: 'vipam_pool_used{namespace="vipam", job="vipam-reconciler", pool="dns", family="IPv4"}', values: 1+0x40}
      - {series: 'vipam_pool_free{namespace="vipam", job="vipam-reconciler", pool="dns", family="IPv4"}', values: 0+0x40}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 35m, exp_samples: []}

  - name: everything is wrong
    interval: 1m
    input_series:
      - {series: 'vipam_webhook_ready{namespace="vipam", job="vipam-webhook"}', values: 0+0x40}
      - {series: 'vipam_webhook_files_valid{namespace="vipam", job="vipam-webhook", what="settings"}', values: 0+0x40}
      - {series: 'vipam_webhook_claims_shared{namespace="vipam", job="vipam-webhook"}', values: 0+0x40}
      - {series: 'vipam_duplicates{namespace="vipam", job="vipam-reconciler"}', values: 1+0x40}
      - {series: 'vipam_pending_services{namespace="vipam", job="vipam-reconciler"}', values: 1+0x40}
      - {series: 'vipam_pool_used{namespace="vipam", job="vipam-reconciler", pool="lan", family="IPv4"}', values: 45+0x40}
      - {series: 'vipam_pool_free{namespace="vipam", job="vipam-reconciler", pool="lan", family="IPv4"}', values: 5+0x40}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 35m
        exp_samples:
          - {labels: '{alertname="VipamWebhookDown"}', value: 1}
          - {labels: '{alertname="VipamFilesRefused"}', value: 1}
          - {labels: '{alertname="VipamClaimsNotShared"}', value: 1}
          - {labels: '{alertname="VipamDuplicateAddress"}', value: 1}
          - {labels: '{alertname="VipamServicePending"}', value: 1}
          - {labels: '{alertname="VipamPoolNearlyFull"}', value: 1}
