# Asks for an address in the old way.
apiVersion: v1
kind: Service
metadata:
  name: legacy
spec:
  type: LoadBalancer
  loadBalancerIP: 192.0.2.210
  selector: {app: legacy}
  ports:
    - {name: http, port: 80}
