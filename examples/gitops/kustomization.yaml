# vipam for Flux. A change of either values file renames the ConfigMap, and so upgrades the release at once.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: vipam
resources: [release.yaml]
configMapGenerator:
  - {name: values, files: [values.yaml, vipam.lock.yaml]}
configurations: [name-reference.yaml]
