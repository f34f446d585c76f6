# One range that the router's DHCP server does not hand out, with a fixed address for the ingress controller.
pools:
  - name: lan
    addresses: [192.0.2.200-192.0.2.250]
    reservations:
      ingress/controller: 192.0.2.200
