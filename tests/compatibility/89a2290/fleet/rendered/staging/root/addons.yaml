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
    stackgen/version: v1
  labels:
    stackgen/addon: from-oci
    stackgen/cluster: staging
    stackgen/stack: spoke
  name: from-oci
  namespace: flux-system
spec:
  commonMetadata:
    annotations:
      stackgen/digest: aac21b940f23d7bd
  dependsOn:
    - name: stackgen
  interval: 10m
  path: ./rendered/staging/addons/from-oci
  prune: true
  retryInterval: 1m
  sourceRef:
    kind: GitRepository
    name: stackgen
  timeout: 6m
  wait: true
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  labels:
    stackgen/addon: settings
    stackgen/cluster: staging
    stackgen/stack: spoke
  name: settings
  namespace: flux-system
spec:
  commonMetadata:
    annotations:
      stackgen/digest: e80564a294b547de
  dependsOn:
    - name: stackgen
    - name: web
      readyExpr: "dep.status.observedGeneration == dep.metadata.generation && !dep.status.conditions.exists(c, c.type == 'Stalled')"
  interval: 10m
  path: ./rendered/staging/addons/settings
  prune: true
  retryInterval: 1m
  sourceRef:
    kind: GitRepository
    name: stackgen
  timeout: 6m
  wait: true
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  annotations:
    stackgen/version: "1.0.0"
  labels:
    stackgen/addon: web
    stackgen/cluster: staging
    stackgen/stack: platform
  name: web
  namespace: flux-system
spec:
  commonMetadata:
    annotations:
      stackgen/digest: de7dbc5cf3c04308
  dependsOn:
    - name: stackgen
  interval: 10m
  path: ./rendered/staging/addons/web
  prune: true
  retryInterval: 1m
  sourceRef:
    kind: GitRepository
    name: stackgen
  timeout: 8m
  wait: true
