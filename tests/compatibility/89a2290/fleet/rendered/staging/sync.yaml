# Written by stackgen. Change the inputs, not this file.
apiVersion: source.toolkit.fluxcd.io/v1
kind: GitRepository
metadata:
  labels:
    stackgen/cluster: staging
  name: stackgen
  namespace: flux-system
spec:
  ignore: |
    /*
    !/rendered/staging/
  interval: 1m
  ref:
    branch: main
  secretRef:
    name: fleet-key
  sparseCheckout:
    - rendered/staging
  url: ssh://git@git.example.com/acme/fleet.git
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  labels:
    stackgen/cluster: staging
  name: stackgen
  namespace: flux-system
spec:
  deletionPolicy: Orphan
  interval: 10m
  path: ./rendered/staging/root
  prune: true
  retryInterval: 1m
  sourceRef:
    kind: GitRepository
    name: stackgen
  timeout: 5m
