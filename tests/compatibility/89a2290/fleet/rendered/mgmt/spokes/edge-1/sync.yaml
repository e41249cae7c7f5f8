# Written by stackgen. Change the inputs, not this file.
apiVersion: source.toolkit.fluxcd.io/v1
kind: GitRepository
metadata:
  labels:
    stackgen/cluster: edge-1
  name: edge-1-stackgen
  namespace: flux-system
spec:
  ignore: |
    /*
    !/rendered/mgmt/spokes/edge-1/
  interval: 1m
  ref:
    branch: main
  secretRef:
    name: fleet-key
  sparseCheckout:
    - rendered/mgmt/spokes/edge-1
  url: ssh://git@git.example.com/acme/fleet.git
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  labels:
    stackgen/cluster: edge-1
  name: edge-1-stackgen
  namespace: flux-system
spec:
  deletionPolicy: Delete
  interval: 10m
  path: ./rendered/mgmt/spokes/edge-1/root
  prune: true
  retryInterval: 1m
  sourceRef:
    kind: GitRepository
    name: edge-1-stackgen
  timeout: 5m
