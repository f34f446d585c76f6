apiVersion: v1
kind: Namespace
metadata:
  name: ingress
---
apiVersion: v1
kind: Service
metadata:
  name: public
  annotations: {kube-vip.io/loadbalancerIPs: 192.0.2.229}
spec:
  type: LoadBalancer
  selector: {app: public}
  ports: [{name: http, port: 80}, {name: https, port: 443}]
---
apiVersion: v1
kind: Service
metadata:
  name: internal
spec:
  type: LoadBalancer
  loadBalancerIP: 192.0.2.228
  selector: {app: internal}
  ports: [{name: https, port: 443}]
