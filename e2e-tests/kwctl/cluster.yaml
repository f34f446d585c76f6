# default/holder has 192.0.2.10, and the API server has just given default/web its ClusterIP.
apiVersion: v1
kind: Service
metadata:
  name: holder
  annotations: {kube-vip.io/loadbalancerIPs: 192.0.2.10}
spec:
  type: LoadBalancer
  clusterIPs: [10.96.0.10]
  ports: [{port: 80, nodePort: 30374}]
---
apiVersion: networking.k8s.io/v1
kind: IPAddress
metadata: {name: 10.96.0.11, resourceVersion: "232", creationTimestamp: "2026-01-01T00:00:00Z"}
spec:
  parentRef: {resource: services, namespace: default, name: web}
