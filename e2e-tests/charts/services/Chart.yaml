apiVersion: v2
name: services
description: LoadBalancers for the end-to-end tests
version: 0.0.0
