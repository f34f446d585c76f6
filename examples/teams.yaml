# One team has a pool of its own, the others share one, and public addresses are given on request.
outsidePools: reject
pools:
  - name: payments
    addresses: [198.51.100.0/27]
    namespaces: [payments]
  - name: common
    addresses: [192.0.2.0/24]
    quota: {max: 10}
  - name: public # for Services annotated vipam.io/pool: public
    addresses: [203.0.113.8/29]
    autoAssign: false
    interface: eth1
    namespaceSelector:
      matchLabels: {zone: dmz}
