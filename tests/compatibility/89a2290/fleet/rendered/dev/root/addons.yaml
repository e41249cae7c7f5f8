# Written by stackgen. Change the inputs, not this file.
apiVersion: v1
kind: Namespace
metadata:
  annotations:
    kustomize.toolkit.fluxcd.io/prune: disabled
  name: audit
---
apiVersion: v1
kind: Namespace
metadata:
  annotations:
    kustomize.toolkit.fluxcd.io/prune: disabled
  name: ingress
---
apiVersion: v1
kind: Namespace
metadata:
  annotations:
    example.com/owner: "Web & more"
    kustomize.toolkit.fluxcd.io/prune: disabled
  labels:
    team: web
  name: labelled
---
apiVersion: v1
kind: Namespace
metadata:
  annotations:
    kustomize.toolkit.fluxcd.io/prune: disabled
  name: local
---
apiVersion: v1
kind: Namespace
metadata:
  annotations:
    kustomize.toolkit.fluxcd.io/prune: disabled
  name: tools
---
apiVersion: v1
kind: Namespace
metadata:
  annotations:
    kustomize.toolkit.fluxcd.io/prune: disabled
  name: vendored
---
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
  labels:
    stackgen/addon: audit
    stackgen/cluster: dev
    stackgen/stack: audit
  name: audit
  namespace: flux-system
spec:
  commonMetadata:
    annotations:
      stackgen/digest: "4e8d021dc5af701f"
  dependsOn:
    - name: stackgen
  interval: 10m
  path: ./rendered/dev/addons/audit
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
    stackgen/addon: downloaded
    stackgen/cluster: dev
    stackgen/stack: extras
  name: downloaded
  namespace: flux-system
spec:
  commonMetadata:
    annotations:
      stackgen/digest: "08ca743f8ecf6203"
  dependsOn:
    - name: stackgen
  interval: 10m
  path: ./rendered/dev/addons/downloaded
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
    stackgen/version: main+12eeeb8b0b26
  labels:
    stackgen/addon: from-git
    stackgen/cluster: dev
    stackgen/stack: extras
  name: from-git
  namespace: flux-system
spec:
  commonMetadata:
    annotations:
      stackgen/digest: "19f944e46a8e9fc1"
  dependsOn:
    - name: stackgen
  interval: 10m
  path: ./rendered/dev/addons/from-git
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
    stackgen/addon: ingress-internal
    stackgen/cluster: dev
    stackgen/stack: extras
  name: ingress-internal
  namespace: flux-system
spec:
  commonMetadata:
    annotations:
      stackgen/digest: ddc8dfb354bb973c
  dependsOn:
    - name: stackgen
    - name: network
      readyExpr: "dep.status.observedGeneration == dep.metadata.generation && !dep.status.conditions.exists(c, c.type == 'Stalled')"
  interval: 10m
  path: ./rendered/dev/addons/ingress-internal
  prune: true
  retryInterval: 1m
  sourceRef:
    kind: GitRepository
    name: stackgen
  timeout: 8m
  wait: true
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  annotations:
    stackgen/version: "1.0.0"
  labels:
    stackgen/addon: ingress-public
    stackgen/cluster: dev
    stackgen/stack: extras
  name: ingress-public
  namespace: flux-system
spec:
  commonMetadata:
    annotations:
      stackgen/digest: e92dbf64a5db8011
  dependsOn:
    - name: stackgen
    - name: network
      readyExpr: "dep.status.observedGeneration == dep.metadata.generation && !dep.status.conditions.exists(c, c.type == 'Stalled')"
  interval: 10m
  path: ./rendered/dev/addons/ingress-public
  prune: true
  retryInterval: 1m
  sourceRef:
    kind: GitRepository
    name: stackgen
  timeout: 8m
  wait: true
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  labels:
    stackgen/addon: labelled
    stackgen/cluster: dev
    stackgen/stack: extras
  name: labelled
  namespace: flux-system
spec:
  commonMetadata:
    annotations:
      stackgen/digest: "0b5e7a441ef49cbe"
  dependsOn:
    - name: stackgen
  interval: 10m
  path: ./rendered/dev/addons/labelled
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
    stackgen/paused: "true"
    stackgen/version: "0.1.0+b2aee79c"
  labels:
    stackgen/addon: local
    stackgen/cluster: dev
    stackgen/stack: extras
  name: local
  namespace: flux-system
spec:
  commonMetadata:
    annotations:
      stackgen/digest: df2ef383499d770d
  decryption:
    provider: sops
    secretRef:
      name: sops-age
  dependsOn:
    - name: stackgen
  interval: 10m
  patches:
    - patch: |
        apiVersion: v1
        kind: Any
        metadata:
          annotations:
            kustomize.toolkit.fluxcd.io/reconcile: disabled
          name: any
      target:
        kind: Secret
  path: ./rendered/dev/addons/local
  prune: true
  retryInterval: 1m
  sourceRef:
    kind: GitRepository
    name: stackgen
  timeout: 8m
  wait: false
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  annotations:
    stackgen/version: "1.0.0"
  labels:
    stackgen/addon: network
    stackgen/cluster: dev
    stackgen/stack: extras
  name: network
  namespace: flux-system
spec:
  commonMetadata:
    annotations:
      stackgen/digest: "542a18df3d4f4314"
  deletionPolicy: Orphan
  dependsOn:
    - name: stackgen
  interval: 10m
  path: ./rendered/dev/addons/network
  prune: true
  retryInterval: 1m
  sourceRef:
    kind: GitRepository
    name: stackgen
  timeout: 8m
  wait: true
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  labels:
    stackgen/addon: overlay
    stackgen/cluster: dev
    stackgen/stack: extras
  name: overlay
  namespace: flux-system
spec:
  commonMetadata:
    annotations:
      stackgen/digest: ef05f0467414470d
  dependsOn:
    - name: stackgen
    - name: downloaded
      readyExpr: "dep.status.observedGeneration == dep.metadata.generation && !dep.status.conditions.exists(c, c.type == 'Stalled')"
  interval: 10m
  path: ./rendered/dev/addons/overlay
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
    stackgen/version: "1.0.0+08ed87d1"
  labels:
    stackgen/addon: vendored
    stackgen/cluster: dev
    stackgen/stack: extras
  name: vendored
  namespace: flux-system
spec:
  commonMetadata:
    annotations:
      stackgen/digest: "7f39f2a86fc50e80"
  dependsOn:
    - name: stackgen
  interval: 10m
  path: ./rendered/dev/addons/vendored
  prune: true
  retryInterval: 1m
  sourceRef:
    kind: GitRepository
    name: stackgen
  timeout: 8m
  wait: true
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  annotations:
    stackgen/version: "1.0.0"
  labels:
    stackgen/addon: web
    stackgen/cluster: dev
    stackgen/stack: platform
  name: web
  namespace: flux-system
spec:
  commonMetadata:
    annotations:
      stackgen/digest: "1b9a2985ec8c24f6"
  dependsOn:
    - name: stackgen
  interval: 10m
  path: ./rendered/dev/addons/web
  prune: true
  retryInterval: 1m
  sourceRef:
    kind: GitRepository
    name: stackgen
  timeout: 8m
  wait: true
