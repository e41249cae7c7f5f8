# Written by stackgen. Change the inputs, not this file.
apiVersion: source.toolkit.fluxcd.io/v1
kind: OCIRepository
metadata:
  name: edge-1-from-oci-a451de0e
  namespace: fleet
spec:
  interval: 10m
  ref:
    digest: sha256:dfada77f7ca023bfe04eb285890f3fbe90c4db48b74c561f0129d8ac63a9bbd5
    tag: v1
  url: oci://127.0.0.1:25135/manifests
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: edge-1-from-oci-source
  namespace: fleet
spec:
  interval: 10m
  kubeConfig:
    secretRef:
      name: edge-1-kubeconfig
  path: ./
  prune: true
  retryInterval: 1m
  sourceRef:
    kind: OCIRepository
    name: edge-1-from-oci-a451de0e
  timeout: 5m
  wait: true
