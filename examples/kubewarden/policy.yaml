apiVersion: policies.kubewarden.io/v1
kind: ClusterAdmissionPolicy
metadata:
  name: vipam
spec:
  module: registry://registry.example.com/vipam/policy:v0.4.0
  settings:
    pools:
      - name: lan
        addresses: [192.0.2.200-192.0.2.250]
  mutating: true
  rules:
    - {apiGroups: [""], apiVersions: [v1], resources: [services, services/status], operations: [CREATE, UPDATE]}
  matchConditions:    # other Services never wait for vipam
    - name: load-balancers
      expression: "[object, oldObject].exists(s, s != null && s.spec.type == 'LoadBalancer')"
  contextAwareResources:
    - {apiVersion: v1, kind: Service}
