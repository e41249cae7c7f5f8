# Written by stackgen. Change the inputs, not this file.
apiVersion: source.toolkit.fluxcd.io/v1
kind: GitRepository
metadata:
  labels:
    stackgen/cluster: dev
  name: stackgen
  namespace: flux-system
spec:
  ignore: |
    /*
    !/rendered/dev/
  interval: 1m
  ref:
    branch: main
  secretRef:
    name: fleet-key
  sparseCheckout:
    - rendered/dev
  url: ssh://git@git.example.com/acme/fleet.git
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  labels:
    stackgen/cluster: dev
  name: stackgen
  namespace: flux-system
spec:
  deletionPolicy: Orphan
  interval: 10m
  path: ./rendered/dev/root
  prune: true
  retryInterval: 1m
  sourceRef:
    kind: GitRepository
    name: stackgen
  timeout: 5m
