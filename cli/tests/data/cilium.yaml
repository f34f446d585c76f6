apiVersion: cilium.io/v2
kind: CiliumLoadBalancerIPPool
metadata: {name: shop}
spec:
  allowFirstLastIPs: No
  blocks: [{cidr: 192.0.2.0/30}, {cidr: 192.0.2.4/30}, {start: 192.0.2.9}]
  serviceSelector:
    matchLabels: {io.kubernetes.service.namespace: shop, tier: web}
---
apiVersion: cilium.io/v2alpha1
kind: CiliumLoadBalancerIPPool
metadata: {name: retired}
spec:
  disabled: true
  cidrs: [{cidr: 198.51.100.0/24}]
---
apiVersion: cilium.io/v2
kind: CiliumLoadBalancerIPPool
metadata: {name: named}
spec:
  blocks: [{start: 203.0.113.1, stop: 203.0.113.9}]
  serviceSelector:
    matchExpressions: [{key: io.kubernetes.service.name, operator: In, values: [ingress]}]
