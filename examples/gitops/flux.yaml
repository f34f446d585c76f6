# Two Kustomizations, so that a Service that is denied cannot hold back the settings that would admit it.
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: vipam, namespace: flux-system}
spec:
  sourceRef: {kind: GitRepository, name: flux-system}
  path: ./
  interval: 10m
  retryInterval: 10s
  prune: true
  wait: true
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: apps, namespace: flux-system}
spec:
  dependsOn: [{name: vipam}]
  sourceRef: {kind: GitRepository, name: flux-system}
  path: ./apps
  interval: 10m
  retryInterval: 10s
  prune: true
