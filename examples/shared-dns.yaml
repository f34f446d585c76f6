# A TCP and a UDP Service on one well-known address. For any free address, give both one vipam.io/sharing-key instead.
pools:
  - name: lan
    addresses: [192.0.2.0/26]
    reservations:
      dns/tcp: 192.0.2.53
      dns/udp: 192.0.2.53
