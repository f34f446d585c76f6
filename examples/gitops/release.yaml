apiVersion: v1
kind: Namespace
metadata:
  name: vipam
---
apiVersion: source.toolkit.fluxcd.io/v1
kind: OCIRepository
metadata:
  name: vipam
spec:
  interval: 1h
  url: oci://registry.example.com/vipam/charts/vipam
  ref: {tag: 0.4.0}
  layerSelector: {mediaType: application/vnd.cncf.helm.chart.content.v1.tar+gzip, operation: copy}
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  name: vipam
spec:
  interval: 1h
  chartRef: {kind: OCIRepository, name: vipam}
  valuesFrom:
    - {kind: ConfigMap, name: values, valuesKey: values.yaml}
    - {kind: ConfigMap, name: values, valuesKey: vipam.lock.yaml}
  # On Kubewarden, the release is ready only once the policy is in force.
  healthCheckExprs:
    - apiVersion: policies.kubewarden.io/v1
      kind: ClusterAdmissionPolicy
      current: status.conditions.exists(c, c.type == 'PolicyUniquelyReachable' && c.status == 'True')
