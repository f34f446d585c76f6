# The provider reads the second ConfigMap. The first is a leftover.
apiVersion: v1
kind: ConfigMap
metadata: {name: kubevip, namespace: kube-system}
data: {cidr-global: 198.51.100.0/29}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: pools, namespace: network}
data:
  range-global: 192.0.2.10-192.0.2.12
  cidr-closed:
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: provider, namespace: network}
spec:
  template:
    spec:
      containers:
        - name: provider
          image: registry.example.com/kube-vip-cloud-provider:v0
          env:
            - {name: KUBEVIP_CONFIG_MAP, value: pools}
            - {name: KUBEVIP_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
