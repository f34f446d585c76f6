- type: Exchange
  request: |
    !KubernetesGetResource
    api_version: v1
    kind: ConfigMap
    name: kubevip
    namespace: kube-system
    disable_cache: false
    field_masks: null
  response:
    type: Error
    message: Cannot find v1/ConfigMap named 'kubevip' inside of namespace 'Some("kube-system")'
