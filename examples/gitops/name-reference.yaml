# Has kustomize write the ConfigMap's full name into the HelmRelease.
nameReference:
  - kind: ConfigMap
    fieldSpecs: [{kind: HelmRelease, path: spec/valuesFrom/name}]
