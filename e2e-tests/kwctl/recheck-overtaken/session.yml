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
      user: system:serviceaccount:kubewarden:policy-server
    disable_cache: false
  response:
    type: Success
    payload: '{"allowed":true,"reason":"RBAC: allowed by ClusterRoleBinding \"r\" of ClusterRole \"r\" to ServiceAccount \"policy-server/kubewarden\""}'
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
        verb: watch
        version: null
      user: system:serviceaccount:kubewarden:policy-server
    disable_cache: false
  response:
    type: Success
    payload: '{"allowed":true,"reason":"RBAC: allowed by ClusterRoleBinding \"r\" of ClusterRole \"r\" to ServiceAccount \"policy-server/kubewarden\""}'
- type: Exchange
  request: |
    !KubernetesListResourceAll
    api_version: networking.k8s.io/v1
    kind: IPAddress
    label_selector: null
    field_selector: null
    field_masks:
    - spec.parentRef
  response:
    type: Success
    payload: '{"apiVersion":"networking.k8s.io/v1","kind":"IPAddressList","metadata":{},"items":[{"metadata":{"annotations":{},"creationTimestamp":"2026-12-29T02:35:54Z","labels":{"ipaddress.kubernetes.io/ip-family":"IPv4","ipaddress.kubernetes.io/managed-by":"ipallocator.k8s.io"},"managedFields":[],"name":"10.96.0.1","resourceVersion":"196","uid":"2116d59d-f822-4266-ab9f-0a4623e54562"},"spec":{"parentRef":{"name":"kubernetes","namespace":"default","resource":"services"}}},{"metadata":{"annotations":{},"creationTimestamp":"2026-12-29T02:36:05Z","labels":{"ipaddress.kubernetes.io/ip-family":"IPv4","ipaddress.kubernetes.io/managed-by":"ipallocator.k8s.io"},"managedFields":[],"name":"10.96.0.10","resourceVersion":"229","uid":"ae40bcb3-ece3-4507-bbf8-63bc6cff6e1a"},"spec":{"parentRef":{"name":"holder","namespace":"default","resource":"services"}}},{"metadata":{"annotations":{},"creationTimestamp":"2026-12-29T02:36:05Z","labels":{"ipaddress.kubernetes.io/managed-by":"ipallocator.k8s.io"},"managedFields":[],"name":"10.96.0.11","resourceVersion":"232","uid":"ee77b852-8d82-4196-96c1-5bb5c76f9b7b"},"spec":{"parentRef":{"name":"web","namespace":"default","resource":"services"}}}]}'
- type: Exchange
  request: |
    !KubernetesListResourceAll
    api_version: v1
    kind: Service
    label_selector: null
    field_selector: null
    field_masks:
    - spec.clusterIPs
    - spec.externalIPs
    - spec.externalTrafficPolicy
    - spec.healthCheckNodePort
    - spec.loadBalancerClass
    - spec.loadBalancerIP
    - spec.ports.nodePort
    - spec.ports.port
    - spec.ports.protocol
    - spec.selector
    - spec.type
    - status.loadBalancer.ingress.ip
  response:
    type: Success
    payload: '{"apiVersion":"v1","kind":"ServiceList","metadata":{},"items":[{"metadata":{"annotations":{},"creationTimestamp":"2026-12-29T02:35:54Z","labels":{"component":"apiserver","provider":"kubernetes"},"managedFields":[],"name":"kubernetes","namespace":"default","resourceVersion":"197","uid":"872cf1c9-801b-4317-b7e2-beffcc6163b8"},"spec":{"clusterIPs":["10.96.0.1"],"ports":[{"port":443,"protocol":"TCP"}],"type":"ClusterIP"},"status":{"loadBalancer":{}}},{"metadata":{"annotations":{"kube-vip.io/loadbalancerIPs":"192.0.2.10"},"creationTimestamp":"2026-12-29T02:36:05Z","labels":{"implementation":"kube-vip"},"managedFields":[],"name":"holder","namespace":"default","resourceVersion":"231","uid":"93fe5667-3f17-4c45-a3a2-427d9a1e7498"},"spec":{"clusterIPs":["10.96.0.10"],"externalTrafficPolicy":"Cluster","loadBalancerIP":"192.0.2.10","ports":[{"nodePort":30374,"port":80,"protocol":"TCP"}],"type":"LoadBalancer"},"status":{"loadBalancer":{}}}]}'
- type: Exchange
  request: |
    !KubernetesGetResource
    api_version: v1
    kind: Service
    name: web
    namespace: default
    disable_cache: true
    field_masks: null
  response:
    type: Error
    message: Cannot find v1/Service named 'web' inside of namespace 'Some("default")'
