apiVersion: v2
name: vipam
description: Gives each LoadBalancer Service its own IP address while the API server admits it
type: application
version: 0.4.0
appVersion: 0.4.0
# matchConditions are stable from 1.30.
kubeVersion: ">=1.30.0-0"
keywords: [loadbalancer, ipam, kube-vip, kubewarden, bare-metal]
