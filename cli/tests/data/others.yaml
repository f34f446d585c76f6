apiVersion: purelb.io/v1
kind: ServiceGroup
metadata: {name: default}
spec:
  local:
    v4pools: [{subnet: 192.0.2.0/24, pool: 192.0.2.0/29}]
    v6pools: [{subnet: "2001:db8::/64", pool: "2001:db8::/126"}]
---
apiVersion: purelb.io/v1
kind: ServiceGroup
metadata: {name: spare}
spec:
  local: {subnet: 192.0.2.0/24, pool: 192.0.2.8-192.0.2.9}
---
apiVersion: network.kubesphere.io/v1alpha2
kind: Eip
metadata: {name: team}
spec: {address: 198.51.100.10-198.51.100.20, protocol: layer2, interface: eth1, namespaces: [team]}
---
apiVersion: loadbalancer.harvesterhci.io/v1beta1
kind: IPPool
metadata: {name: guests}
spec:
  ranges:
    - subnet: 203.0.113.0/29
    - {subnet: 203.0.113.16/28, rangeStart: 203.0.113.20}
  selector:
    priority: 5
    scope: [{namespace: vms, project: "*", guestCluster: "*"}]
---
apiVersion: v1
kind: Service
metadata:
  name: web
  namespace: a
  annotations: {purelb.io/addresses: 192.0.2.1, purelb.io/allocated-by: PureLB}
spec: {type: LoadBalancer, ports: [{port: 80}]}
