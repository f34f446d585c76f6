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
