# Written by stackgen. Change the inputs, not this file.
apiVersion: v1
kind: Namespace
metadata:
  annotations:
    kustomize.toolkit.fluxcd.io/prune: disabled
  name: web
---
apiVersion: v1
data:
  cluster: edge-1
  hub: mgmt
kind: ConfigMap
metadata:
  name: stackgen-link
  namespace: kube-system
