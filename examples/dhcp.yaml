# kube-vip asks the network's DHCP server for each Service's address.
pools:
  - name: dhcp
    addresses: [0.0.0.0]
