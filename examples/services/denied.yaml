# Asks for the address and port that legacy.yaml has.
apiVersion: v1
kind: Service
metadata:
  name: denied
  annotations:
    kube-vip.io/loadbalancerIPs: 192.0.2.210
spec:
  type: LoadBalancer
  selector: {app: denied}
  ports:
    - {name: http, port: 80}
