configMap: {namespace: kube-system, name: kubevip}
clusterIPFamilies: [IPv4]
