apiVersion: v1
kind: ConfigMap
metadata: {name: kubevip, namespace: kube-system}
data:
  cidr-global: 192.0.2.8/30
  cidr-dev: 198.51.100.1/32
  range-qa: 203.0.113.1-203.0.113.9
  allow-share-shop: "true"
  skip-end-ips-in-cidr: "true"
  search-order: desc
