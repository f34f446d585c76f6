# Services with ipFamilyPolicy PreferDualStack or RequireDualStack get one address of each family.
pools:
  - name: lan
    addresses: [192.0.2.128/25, "2001:db8:1::/64"]
