apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: base, namespace: flux-system}
spec:
  interval: 30m
  path: ./base
  prune: true
  wait: true
  sourceRef: {kind: GitRepository, name: flux-system}
