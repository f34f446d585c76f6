apiVersion: apps/v1
kind: DaemonSet
metadata: {name: kube-router}
spec:
  template:
    spec:
      containers:
        - name: kube-router
          args: [--loadbalancer-ip-range=192.0.2.0/31, --loadbalancer-ip-range, "2001:db8::/64", --loadbalancer-default-class=false]
