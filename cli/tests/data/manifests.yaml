apiVersion: v1
kind: Service
metadata:
  name: web
  labels:
    release: "2"
spec:
  type: LoadBalancer
  loadBalancerIP: 192.0.2.200
  ports:
    - port: 80
---
apiVersion: v1
kind: Service
metadata:
  name: ssh
spec:
  type: LoadBalancer
  loadBalancerIP: 192.0.2.200
  ports:
    - port: 22
