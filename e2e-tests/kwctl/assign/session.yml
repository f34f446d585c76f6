- type: Exchange
  request: |
    !KubernetesGetResource
    api_version: v1
    kind: Service
    name: kubernetes
    namespace: default
    disable_cache: false
    field_masks: null
  response:
    type: Success
    payload: '{"apiVersion":"v1","kind":"Service","metadata":{"creationTimestamp":"2026-12-25T07:09:41Z","labels":{"component":"apiserver","provider":"kubernetes"},"managedFields":[{"apiVersion":"v1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:labels":{".":{},"f:component":{},"f:provider":{}}},"f:spec":{"f:clusterIP":{},"f:internalTrafficPolicy":{},"f:ipFamilyPolicy":{},"f:ports":{".":{},"k:{\"port\":443,\"protocol\":\"TCP\"}":{".":{},"f:name":{},"f:port":{},"f:protocol":{},"f:targetPort":{}}},"f:sessionAffinity":{},"f:type":{}}},"manager":"kube-apiserver","operation":"Update","time":"2026-12-25T07:09:41Z"}],"name":"kubernetes","namespace":"default","resourceVersion":"197","uid":"6f9c1c81-1dc3-48c3-8d09-e81ec5c429c8"},"spec":{"clusterIP":"10.96.0.1","clusterIPs":["10.96.0.1"],"internalTrafficPolicy":"Cluster","ipFamilies":["IPv4"],"ipFamilyPolicy":"SingleStack","ports":[{"name":"https","port":443,"protocol":"TCP","targetPort":12589}],"sessionAffinity":"None","type":"ClusterIP"},"status":{"loadBalancer":{}}}'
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
    payload: '{"apiVersion":"v1","kind":"ServiceList","metadata":{},"items":[{"metadata":{"annotations":{"meta.helm.sh/release-name":"vipam","meta.helm.sh/release-namespace":"vipam"},"creationTimestamp":"2026-12-25T07:09:42Z","labels":{"app.kubernetes.io/component":"webhook","app.kubernetes.io/instance":"vipam","app.kubernetes.io/managed-by":"Helm","app.kubernetes.io/name":"vipam"},"managedFields":[],"name":"vipam-webhook","namespace":"vipam","resourceVersion":"214","uid":"e8a38b09-870d-43c9-bb05-03a39e877547"},"spec":{"clusterIPs":["10.96.70.149"],"ports":[{"port":443,"protocol":"TCP"},{"port":8080,"protocol":"TCP"}],"selector":{"app.kubernetes.io/component":"webhook","app.kubernetes.io/instance":"vipam","app.kubernetes.io/name":"vipam"},"type":"ClusterIP"},"status":{"loadBalancer":{}}},{"metadata":{"annotations":{"kube-vip.io/loadbalancerIPs":"192.0.2.10"},"creationTimestamp":"2026-12-25T07:09:45Z","labels":{"implementation":"kube-vip"},"managedFields":[],"name":"holder","namespace":"default","resourceVersion":"221","uid":"f10bec8f-defd-4992-a7cd-28bc28536ff4"},"spec":{"clusterIPs":["10.96.11.34"],"externalTrafficPolicy":"Cluster","loadBalancerIP":"192.0.2.10","ports":[{"nodePort":31647,"port":80,"protocol":"TCP"}],"type":"LoadBalancer"},"status":{"loadBalancer":{}}},{"metadata":{"annotations":{},"creationTimestamp":"2026-12-25T07:09:41Z","labels":{"component":"apiserver","provider":"kubernetes"},"managedFields":[],"name":"kubernetes","namespace":"default","resourceVersion":"197","uid":"6f9c1c81-1dc3-48c3-8d09-e81ec5c429c8"},"spec":{"clusterIPs":["10.96.0.1"],"ports":[{"port":443,"protocol":"TCP"}],"type":"ClusterIP"},"status":{"loadBalancer":{}}}]}'
