# Written by stackgen. Change the inputs, not this file.
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  labels:
    stackgen/cluster: edge-1
    stackgen/role: link
  name: edge-1-stackgen-link
  namespace: fleet
spec:
  deletionPolicy: Orphan
  interval: 1m
  kubeConfig:
    secretRef:
      name: edge-1-kubeconfig
  path: ./rendered/mgmt/spokes/edge-1/link
  prune: true
  retryInterval: 1m
  sourceRef:
    kind: GitRepository
    name: edge-1-stackgen
    namespace: flux-system
  timeout: 30s
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  annotations:
    stackgen/version: v1
  labels:
    stackgen/addon: from-oci
    stackgen/cluster: edge-1
    stackgen/stack: spoke
  name: edge-1-from-oci
  namespace: fleet
spec:
  commonMetadata:
    annotations:
      stackgen/digest: "6637f16b44617964"
  dependsOn:
    - name: edge-1-stackgen
      namespace: flux-system
    - name: edge-1-stackgen-link
  interval: 10m
  path: ./rendered/mgmt/spokes/edge-1/addons/from-oci
  prune: true
  retryInterval: 1m
  sourceRef:
    kind: GitRepository
    name: edge-1-stackgen
    namespace: flux-system
  timeout: 6m
  wait: true
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  labels:
    stackgen/addon: settings
    stackgen/cluster: edge-1
    stackgen/stack: spoke
  name: edge-1-settings
  namespace: fleet
spec:
  commonMetadata:
    annotations:
      stackgen/digest: "47146e8a77ac1f6f"
  dependsOn:
    - name: edge-1-stackgen
      namespace: flux-system
    - name: edge-1-stackgen-link
    - name: edge-1-web
      readyExpr: "dep.status.observedGeneration == dep.metadata.generation && !dep.status.conditions.exists(c, c.type == 'Stalled')"
  interval: 10m
  kubeConfig:
    secretRef:
      name: edge-1-kubeconfig
  path: ./rendered/mgmt/spokes/edge-1/addons/settings
  prune: true
  retryInterval: 1m
  sourceRef:
    kind: GitRepository
    name: edge-1-stackgen
    namespace: flux-system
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
    stackgen/cluster: edge-1
    stackgen/stack: platform
  name: edge-1-web
  namespace: fleet
spec:
  commonMetadata:
    annotations:
      stackgen/digest: f8853c21453e3822
  dependsOn:
    - name: edge-1-stackgen
      namespace: flux-system
    - name: edge-1-stackgen-link
  interval: 10m
  path: ./rendered/mgmt/spokes/edge-1/addons/web
  prune: true
  retryInterval: 1m
  sourceRef:
    kind: GitRepository
    name: edge-1-stackgen
    namespace: flux-system
  timeout: 8m
  wait: true
