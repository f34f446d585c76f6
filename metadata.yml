rules:
  - apiGroups: [""]
    apiVersions: [v1]
    resources: [services]
    operations: [CREATE, UPDATE]
  - apiGroups: [""]
    apiVersions: [v1]
    resources: [services/status]
    operations: [UPDATE]
mutating: true
backgroundAudit: true
executionMode: kubewarden-wapc
policyType: kubernetes
# Field masks arrived in 1.33.
minimumKubewardenVersion: 1.33.0
# Only Service is always needed; docs/kubewarden.md says when the others are.
contextAwareResources:
  - {apiVersion: v1, kind: Service}
  - {apiVersion: v1, kind: Namespace}
  - {apiVersion: v1, kind: ConfigMap}
  - {apiVersion: networking.k8s.io/v1, kind: IPAddress}
  - {apiVersion: networking.k8s.io/v1, kind: ServiceCIDR}
hostCapabilities:
  - kubernetes/can_i
  - kubernetes/get_resource
  - kubernetes/list_resources_all
annotations:
  io.artifacthub.displayName: vipam
  io.artifacthub.keywords: service, loadbalancer, ipam, kube-vip, bare-metal
  io.artifacthub.resources: Service
  io.kubewarden.policy.title: vipam
  io.kubewarden.policy.description: Gives each LoadBalancer Service its own IP address while the API server admits it
  io.kubewarden.policy.version: 0.4.0
  # A placeholder: `make publish` takes the real registry.
  io.kubewarden.policy.ociUrl: registry.example.com/vipam/policy
  io.kubewarden.policy.license: Apache-2.0
  io.kubewarden.policy.category: Networking
