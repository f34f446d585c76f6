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
    payload: '{"apiVersion":"v1","kind":"ServiceList","metadata":{},"items":[{"metadata":{"annotations":{"kube-vip.io/loadbalancerIPs":"192.0.2.10"},"creationTimestamp":"2026-12-29T02:36:05Z","labels":{"implementation":"kube-vip"},"managedFields":[],"name":"holder","namespace":"default","resourceVersion":"231","uid":"93fe5667-3f17-4c45-a3a2-427d9a1e7498"},"spec":{"clusterIPs":["10.96.0.10"],"externalTrafficPolicy":"Cluster","loadBalancerIP":"192.0.2.10","ports":[{"nodePort":30374,"port":80,"protocol":"TCP"}],"type":"LoadBalancer"},"status":{"loadBalancer":{}}},{"metadata":{"annotations":{},"creationTimestamp":"2026-12-29T02:35:54Z","labels":{"component":"apiserver","provider":"kubernetes"},"managedFields":[],"name":"kubernetes","namespace":"default","resourceVersion":"197","uid":"872cf1c9-801b-4317-b7e2-beffcc6163b8"},"spec":{"clusterIPs":["10.96.0.1"],"ports":[{"port":443,"protocol":"TCP"}],"type":"ClusterIP"},"status":{"loadBalancer":{}}}]}'
- type: Exchange
  request: |
    !KubernetesGetResource
    api_version: networking.k8s.io/v1
    kind: ServiceCIDR
    name: kubernetes
    namespace: null
    disable_cache: false
    field_masks: null
  response:
    type: Success
    payload: '{"apiVersion":"networking.k8s.io/v1","kind":"ServiceCIDR","metadata":{"creationTimestamp":"2026-12-29T02:35:52Z","managedFields":[{"apiVersion":"networking.k8s.io/v1","fieldsType":"FieldsV1","fieldsV1":{"f:status":{"f:conditions":{"k:{\"type\":\"Ready\"}":{".":{},"f:lastTransitionTime":{},"f:message":{},"f:status":{},"f:type":{}}}}},"manager":"kubernetes-service-cidr-controller","operation":"Apply","subresource":"status","time":"2026-12-29T02:35:52Z"},{"apiVersion":"networking.k8s.io/v1","fieldsType":"FieldsV1","fieldsV1":{"f:spec":{"f:cidrs":{}}},"manager":"kube-apiserver","operation":"Update","time":"2026-12-29T02:35:52Z"}],"name":"kubernetes","resourceVersion":"12","uid":"bc87256b-99c6-49c2-8bae-89e3b7d3f5a0"},"spec":{"cidrs":["10.96.0.0/16","fd00:96::/108"]},"status":{"conditions":[{"lastTransitionTime":"2026-12-29T02:35:52Z","message":"Kubernetes default Service CIDR is ready","reason":"","status":"True","type":"Ready"}]}}'
- type: Exchange
  request: |
    !KubernetesGetResource
    api_version: networking.k8s.io/v1
    kind: IPAddress
    name: 10.96.195.161
    namespace: null
    disable_cache: true
    field_masks: null
  response:
    type: Error
    message: Cannot find networking.k8s.io/v1/IPAddress named '10.96.195.161' inside of namespace 'None'
- type: Exchange
  request: |
    !KubernetesGetResource
    api_version: networking.k8s.io/v1
    kind: IPAddress
    name: 10.96.214.35
    namespace: null
    disable_cache: true
    field_masks: null
  response:
    type: Error
    message: Cannot find networking.k8s.io/v1/IPAddress named '10.96.214.35' inside of namespace 'None'
