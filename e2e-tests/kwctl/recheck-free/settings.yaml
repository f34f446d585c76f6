pools:
  - name: lan
    addresses: [192.0.2.10-192.0.2.11]
classless: false
classes:
  - recheck as system:serviceaccount:kubewarden:policy-server
  - recheck of default
