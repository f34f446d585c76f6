# vipam lock --settings values.yaml apps
settings:
  pools:
    - name: lan
      addresses: [192.0.2.200-192.0.2.229]
