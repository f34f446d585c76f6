apiVersion: v1
kind: Namespace
metadata:
  name: home
---
apiVersion: v1
kind: Service
metadata:
  name: mqtt
  annotations: {metallb.io/loadBalancerIPs: 192.0.2.227}
spec:
  type: LoadBalancer
  selector: {app: mqtt}
  ports: [{name: mqtt, port: 1883}]
---
apiVersion: v1
kind: Service
metadata:
  name: assistant
spec:
  type: LoadBalancer
  selector: {app: assistant}
  ports: [{name: http, port: 8123}]
---
apiVersion: v1
kind: Service
metadata:
  name: printer
spec:
  type: LoadBalancer
  selector: {app: printer}
  ports: [{name: ipp, port: 631}]
---
apiVersion: v1
kind: Service
metadata:
  name: media
spec:
  type: LoadBalancer
  selector: {app: media}
  ports: [{name: http, port: 8096}]
---
apiVersion: v1
kind: Service
metadata:
  name: files
spec:
  type: LoadBalancer
  selector: {app: files}
  ports: [{name: smb, port: 445}]
