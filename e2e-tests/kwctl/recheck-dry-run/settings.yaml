pools:
  - name: lan
    addresses: [192.0.2.10-192.0.2.11]
recheck:
  serviceAccount: {namespace: kubewarden, name: policy-server}
