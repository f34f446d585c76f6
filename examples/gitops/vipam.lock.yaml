# Written by `vipam lock`. Give it to Helm after your own values.
lock: true
settings:
  reservations:
    dev/git: [192.0.2.208]
    dev/postgres: [192.0.2.219]
    dev/registry: [192.0.2.211]
    dev/syslog: [192.0.2.213]
    dns/dns-tcp: [192.0.2.201]
    dns/dns-udp: [192.0.2.201]
    home/assistant: [192.0.2.224]
    home/files: [192.0.2.210]
    home/media: [192.0.2.215]
    home/mqtt: [192.0.2.227]
    home/printer: [192.0.2.202]
    ingress/internal: [192.0.2.228]
    ingress/public: [192.0.2.229]
    kafka/broker-0: [192.0.2.218]
    kafka/broker-1: [192.0.2.217]
    kafka/broker-2: [192.0.2.206]
