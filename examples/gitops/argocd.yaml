# The same for Argo CD, in place of flux.yaml and the kustomization beside it.
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: vipam, namespace: argocd}
spec:
  project: default
  sources:
    - repoURL: registry.example.com/vipam/charts
      chart: vipam
      targetRevision: 0.4.0
      helm:
        valueFiles: [$git/values.yaml, $git/vipam.lock.yaml]
    - {ref: git, repoURL: "https://git.example.com/cluster.git", targetRevision: main}
  destination: {server: "https://kubernetes.default.svc", namespace: vipam}
  syncPolicy:
    automated: {prune: true}
    syncOptions: [CreateNamespace=true]
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: apps, namespace: argocd}
spec:
  project: default
  source: {repoURL: "https://git.example.com/cluster.git", targetRevision: main, path: apps}
  destination: {server: "https://kubernetes.default.svc"}
  syncPolicy:
    automated: {prune: true}
    # A Service can be denied until the new lock is in force.
    retry: {limit: 5}
