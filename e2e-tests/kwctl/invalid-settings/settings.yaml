pools:
  - name: lan
    adresses: [192.0.2.10]
