# The addresses to give out, such as 192.0.2.200-192.0.2.250. It is short for one pool named "default" in settings.pools.
addresses: ""

# The policy's settings (docs/settings.md), for example:
#   pools:
#     - name: lan
#       addresses: [192.0.2.200-192.0.2.250]
settings: {}

# What runs the policy: kubewarden, or webhook for vipam's own server.
runtime: kubewarden

# Where Kubewarden gets the module, as registry://NAME:TAG. `make publish` fills it in.
module: ""

kubewarden:
  # Where Kubewarden is installed.
  namespace: kubewarden
  # The PolicyServer that hosts the policy, and its ServiceAccount, which is granted what the settings need.
  policyServer: default
  serviceAccount: policy-server
  # Kubewarden's default of 2 s can be too short for the first list of a large cluster.
  timeoutEvalSeconds: 8
  # The second policy, which refuses the later of two creates that race for an address or a quota (docs/uniqueness.md).
  recheck: true
  # A PolicyServer for vipam alone, so that a mistake in its settings cannot stop other policies.
  dedicatedServer:
    enabled: false
    # The policy-server image that your Kubewarden release uses.
    image: ""
    replicas: 2
    # For a module in a private registry: a docker-registry Secret in Kubewarden's namespace.
    imagePullSecret: ""
    # For a registry with a CA of its own: from its host and port to a list of PEM certificates.
    sourceAuthorities: {}
    # The hosts and ports of registries without TLS.
    insecureSources: []

# The image, for the reconciler, the webhook, the check of the settings and `helm test`. `make publish` fills it in.
image:
  repository: ""
  # Default: v and the chart's appVersion.
  tag: ""
  pullSecrets: []

webhook:
  replicas: 2
  # Further flags for vipam-webhook.
  extraArgs: []
  # A Secret whose ca.crt signed the API server's client certificate. If set, no other client gets in.
  clientCASecret: ""
  # Have cert-manager issue the certificate. It is not needed (docs/webhook.md).
  certManager:
    enabled: false
  # Call this URL in place of the Service, trusting caBundle (base64), for a webhook that runs outside the cluster.
  url: ""
  caBundle: ""
  resources:
    requests: {cpu: 100m, memory: 128Mi}
    limits: {memory: 512Mi}

# Runs `vipam reconcile --watch`, which mends duplicates and serves the Services that were there before the policy.
reconciler:
  # Unless you set it to false, it runs whenever there is an image.
  enabled: null
  # Only serve the pools' gauges. It then has no right to write, unless the bootstrap Job is on and shares its account.
  readOnly: false
  replicas: 1
  # Such as --publish-status or --remove-finalizers.
  extraArgs: []
  resources:
    requests: {cpu: 20m, memory: 64Mi}
    limits: {memory: 512Mi}

# Records who holds and held each address, so that a Service that is created again gets its own back (docs/lasting.md).
# Unless you set it to false, it is on whenever the reconciler runs and may write. If true, it runs the reconciler.
remember: null

# vipam.lock.yaml sets this to true. Once a release has a lock, an upgrade without it fails, unless you set this to false.
lock: null

# After the install, waits until the policy answers and reconciles once. That also takes over another allocator's Services.
bootstrap:
  enabled: false

# A ServiceMonitor and alerts for the Prometheus Operator. The pools' gauges and alerts come from the reconciler.
monitoring:
  enabled: false
  # Those by which your Prometheus picks its monitors and rules.
  labels: {}

# Limits who may connect to vipam's own Pods. Each list has a NetworkPolicy's peers, and an empty one admits all.
networkPolicy:
  enabled: false
  # Who may send reviews, such as [{ipBlock: {cidr: 192.0.2.0/28}}] for the control-plane nodes.
  apiServerFrom: []
  # Who may read the metrics.
  metricsFrom: []

# For all of vipam's Pods. A dedicated PolicyServer takes no nodeSelector, and podLabels only from Kubewarden 1.36.
podLabels: {}
podAnnotations: {}
affinity: {}
nodeSelector: {}
tolerations: []
priorityClassName: ""
