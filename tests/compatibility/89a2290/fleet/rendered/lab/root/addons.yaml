# Written by stackgen. Change the inputs, not this file.
apiVersion: v1
kind: Namespace
metadata:
  annotations:
    kustomize.toolkit.fluxcd.io/prune: disabled
  name: web
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  annotations:
    stackgen/version: "1.0.0"
  labels:
    stackgen/addon: web
    stackgen/cluster: lab
    stackgen/stack: platform
  name: web
  namespace: flux-system
spec:
  commonMetadata:
    annotations:
      stackgen/digest: "93c9ead8e2df6759"
  dependsOn:
    - name: stackgen
  interval: 10m
  path: ./rendered/lab/addons/web
  prune: true
  retryInterval: 1m
  sourceRef:
    kind: GitRepository
    name: stackgen
  timeout: 8m
  wait: true
