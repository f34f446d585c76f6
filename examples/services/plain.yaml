# Gets any free address.
apiVersion: v1
kind: Service
metadata:
  name: plain
spec:
  type: LoadBalancer
  selector: {app: plain}
  ports:
    - {name: http, port: 80}
