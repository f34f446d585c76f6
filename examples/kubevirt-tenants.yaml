# Services that KubeVirt's cloud provider mirrors from tenant clusters. Their annotations are the tenants' own.
outsidePools: reject
pools:
  - name: tenants
    addresses: [198.18.0.0/22]
    serviceSelector:
      matchExpressions:
        - {key: cluster.x-k8s.io/cluster-name, operator: Exists}
    quota: {max: 4, perLabel: cluster.x-k8s.io/cluster-name}
