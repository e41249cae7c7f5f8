# Written by stackgen. Change the inputs, not this file.
apiVersion: v1
kind: Namespace
metadata:
  annotations:
    kustomize.toolkit.fluxcd.io/prune: disabled
  name: fleet
---
apiVersion: v1
kind: Namespace
metadata:
  annotations:
    kustomize.toolkit.fluxcd.io/prune: disabled
  name: placed
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  labels:
    stackgen/cluster: mgmt
    stackgen/role: spokes
  name: stackgen-spokes
  namespace: flux-system
spec:
  dependsOn:
    - name: stackgen
  interval: 10m
  path: ./rendered/mgmt/spokes
  prune: true
  retryInterval: 1m
  sourceRef:
    kind: GitRepository
    name: stackgen
  timeout: 5m
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  annotations:
    stackgen/version: "1.0.0"
  labels:
    stackgen/addon: placed
    stackgen/cluster: mgmt
  name: placed
  namespace: flux-system
spec:
  commonMetadata:
    annotations:
      stackgen/digest: "31739b5f69fc1a94"
  dependsOn:
    - name: stackgen
  interval: 10m
  path: ./rendered/mgmt/addons/placed
  prune: true
  retryInterval: 1m
  sourceRef:
    kind: GitRepository
    name: stackgen
  timeout: 8m
  wait: true
