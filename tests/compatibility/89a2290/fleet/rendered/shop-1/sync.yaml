# Written by stackgen. Change the inputs, not this file.
apiVersion: source.toolkit.fluxcd.io/v1
kind: GitRepository
metadata:
  labels:
    stackgen/cluster: shop-1
  name: stackgen
  namespace: flux-system
spec:
  ignore: |
    /*
    !/rendered/shop-1/
  interval: 1m
  ref:
    branch: main
  secretRef:
    name: fleet-key
  sparseCheckout:
    - rendered/shop-1
  url: ssh://git@git.example.com/acme/fleet.git
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  labels:
    stackgen/cluster: shop-1
  name: stackgen
  namespace: flux-system
spec:
  deletionPolicy: Orphan
  interval: 10m
  path: ./rendered/shop-1/root
  prune: true
  retryInterval: 1m
  sourceRef:
    kind: GitRepository
    name: stackgen
  timeout: 5m
