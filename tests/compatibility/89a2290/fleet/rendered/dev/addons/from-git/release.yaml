# Written by stackgen. Change the inputs, not this file.
apiVersion: source.toolkit.fluxcd.io/v1
kind: GitRepository
metadata:
  name: from-git-618d69a7
  namespace: flux-system
spec:
  interval: 10m
  ref:
    branch: main
    commit: "12eeeb8b0b26b22bf6421da4390ff6aa17004078"
  url: http://127.0.0.1:33935/source.git
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: from-git-source
  namespace: flux-system
spec:
  interval: 10m
  patches:
    - patch: |
        - op: add
          path: /metadata/namespace
          value: "tools"
      target:
        namespace: default
  path: ./deploy
  prune: true
  retryInterval: 1m
  sourceRef:
    kind: GitRepository
    name: from-git-618d69a7
  timeout: 5m
  wait: true
