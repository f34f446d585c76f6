apiVersion: metallb.io/v1beta1
kind: IPAddressPool
metadata: {name: open}
spec:
  addresses: [192.0.2.0/32]
---
apiVersion: metallb.io/v1beta1
kind: IPAddressPool
metadata: {name: last}
spec:
  addresses: [192.0.2.1 - 192.0.2.1]
  serviceAllocation: {priority: 0}
---
apiVersion: metallb.io/v1beta1
kind: IPAddressPool
metadata: {name: second}
spec:
  addresses: [192.0.2.2/32]
  serviceAllocation: {priority: 20, namespaces: [shop]}
---
apiVersion: metallb.io/v1beta1
kind: IPAddressPool
metadata: {name: first}
spec:
  addresses: [198.51.100.0/31]
  avoidBuggyIPs: true
  novelty: true
  serviceAllocation:
    priority: 10
    serviceSelectors:
      - matchLabels: {tier: edge}
      - matchLabels: {tier: web}
---
apiVersion: v1
kind: Service
metadata:
  name: dns
  namespace: shop
  annotations: {metallb.io/allow-shared-ip: dns}
spec: {type: LoadBalancer, ports: [{port: 53}]}
status: {loadBalancer: {ingress: [{ip: 192.0.2.1}]}}
