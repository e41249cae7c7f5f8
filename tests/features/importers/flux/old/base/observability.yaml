apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: observability, namespace: flux-system}
spec:
  interval: 30m
  path: ./infra/observability
  prune: true
  wait: true
  sourceRef: {kind: GitRepository, name: flux-system}
