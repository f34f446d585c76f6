# Gets one address of each family.
apiVersion: v1
kind: Service
metadata:
  name: dual-stack
spec:
  type: LoadBalancer
  ipFamilyPolicy: RequireDualStack
  selector: {app: dual-stack}
  ports:
    - {name: http, port: 80}
