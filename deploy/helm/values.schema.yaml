# The source of vipam/values.schema.json. `make generate` adds the schemas of `settings` and `addresses`.
type: object
additionalProperties: false
properties:
  global: {type: object}
  enabled: {type: boolean}
  runtime: {enum: [kubewarden, webhook]}
  module: &text {type: string}
  kubewarden:
    type: object
    additionalProperties: false
    properties:
      namespace: *text
      policyServer: *text
      serviceAccount: *text
      timeoutEvalSeconds: {type: integer, minimum: 2, maximum: 28}
      recheck: &switch {type: boolean}
      dedicatedServer:
        type: object
        additionalProperties: false
        properties:
          enabled: *switch
          image: *text
          replicas: &replicas {type: integer, minimum: 1}
          imagePullSecret: *text
          insecureSources: &texts {type: array, items: *text}
          sourceAuthorities: {type: object, additionalProperties: *texts}
  image:
    type: object
    additionalProperties: false
    properties: {repository: *text, tag: *text, pullSecrets: *texts}
  webhook:
    type: object
    additionalProperties: false
    properties:
      replicas: *replicas
      extraArgs: *texts
      clientCASecret: *text
      certManager: &feature {type: object, additionalProperties: false, properties: {enabled: *switch}}
      url: *text
      caBundle: *text
      resources: {type: object}
  reconciler:
    type: object
    additionalProperties: false
    properties:
      enabled: &switchOrDefault {type: [boolean, "null"]}
      readOnly: *switch
      replicas: *replicas
      extraArgs: *texts
      resources: {type: object}
  remember: *switchOrDefault
  lock: *switchOrDefault
  bootstrap: *feature
  monitoring:
    type: object
    additionalProperties: false
    properties: {enabled: *switch, labels: &labels {type: object, additionalProperties: *text}}
  networkPolicy:
    type: object
    additionalProperties: false
    properties: {enabled: *switch, apiServerFrom: {type: array}, metricsFrom: {type: array}}
  podLabels: *labels
  podAnnotations: *labels
  affinity: {type: object}
  nodeSelector: *labels
  tolerations: {type: array}
  priorityClassName: *text
