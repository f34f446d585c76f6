apiVersion: v1
kind: Namespace
metadata:
  name: dns
---
apiVersion: v1
kind: Service
metadata:
  name: dns-tcp
  annotations: {vipam.io/sharing-key: dns}
spec:
  type: LoadBalancer
  selector: {app: dns}
  ports: [{name: dns, port: 53}]
---
apiVersion: v1
kind: Service
metadata:
  name: dns-udp
  annotations: {vipam.io/sharing-key: dns}
spec:
  type: LoadBalancer
  selector: {app: dns}
  ports: [{name: dns, port: 53, protocol: UDP}]
