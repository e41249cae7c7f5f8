apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: sandbox, namespace: flux-system}
spec:
  interval: 30m
  path: ./sandbox
  prune: true
  wait: true
  sourceRef: {kind: GitRepository, name: flux-system}
