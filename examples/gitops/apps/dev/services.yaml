apiVersion: v1
kind: Namespace
metadata:
  name: dev
---
apiVersion: v1
kind: Service
metadata:
  name: git
spec:
  type: LoadBalancer
  selector: {app: git}
  ports: [{name: ssh, port: 22}]
---
apiVersion: v1
kind: Service
metadata:
  name: registry
spec:
  type: LoadBalancer
  selector: {app: registry}
  ports: [{name: https, port: 5000}]
---
apiVersion: v1
kind: Service
metadata:
  name: postgres
spec:
  type: LoadBalancer
  selector: {app: postgres}
  ports: [{name: sql, port: 5432}]
---
apiVersion: v1
kind: Service
metadata:
  name: syslog
spec:
  type: LoadBalancer
  selector: {app: syslog}
  ports: [{name: syslog, port: 514, protocol: UDP}]
