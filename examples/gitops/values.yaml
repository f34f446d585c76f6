# After a change of this or of the apps: vipam lock --settings values.yaml apps
runtime: webhook
settings:
  pools:
    - name: lan
      addresses: [192.0.2.200-192.0.2.229]
