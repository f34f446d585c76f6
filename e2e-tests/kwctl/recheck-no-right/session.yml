- type: Exchange
  request: |
    !KubernetesGetResource
    api_version: networking.k8s.io/v1
    kind: IPAddress
    name: 10.96.0.11
    namespace: null
    disable_cache: true
    field_masks: null
  response:
    type: Success
    payload: '{"apiVersion":"networking.k8s.io/v1","kind":"IPAddress","metadata":{"creationTimestamp":"2026-12-29T02:36:05Z","labels":{"ipaddress.kubernetes.io/managed-by":"ipallocator.k8s.io"},"managedFields":[{"apiVersion":"networking.k8s.io/v1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:labels":{".":{},"f:ipaddress.kubernetes.io/managed-by":{}}},"f:spec":{"f:parentRef":{".":{},"f:name":{},"f:namespace":{},"f:resource":{}}}},"manager":"kubectl-create","operation":"Update","time":"2026-12-29T02:36:05Z"}],"name":"10.96.0.11","resourceVersion":"232","uid":"ee77b852-8d82-4196-96c1-5bb5c76f9b7b"},"spec":{"parentRef":{"name":"web","namespace":"default","resource":"services"}}}'
- type: Exchange
  request: |
    !KubernetesCanI
    request:
      groups:
      - system:authenticated
      - system:serviceaccounts
      - system:serviceaccounts:kubewarden
      resource_attributes:
        group: networking.k8s.io
        name: null
        namespace: null
        resource: ipaddresses
        subresource: null
        verb: list
        version: null
      user: system:serviceaccount:kubewarden:powerless
    disable_cache: false
  response:
    type: Success
    payload: '{"allowed":false}'
