apiVersion: v1
kind: Namespace
metadata:
  name: kafka
---
apiVersion: v1
kind: Service
metadata:
  name: broker-0
spec:
  type: LoadBalancer
  selector: {app: broker}
  ports: [{name: kafka, port: 9094}]
---
apiVersion: v1
kind: Service
metadata:
  name: broker-1
spec:
  type: LoadBalancer
  selector: {app: broker}
  ports: [{name: kafka, port: 9094}]
---
apiVersion: v1
kind: Service
metadata:
  name: broker-2
spec:
  type: LoadBalancer
  selector: {app: broker}
  ports: [{name: kafka, port: 9094}]
