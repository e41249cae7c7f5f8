# Written by stackgen. Change the inputs, not this file.
apiVersion: source.toolkit.fluxcd.io/v1
kind: OCIRepository
metadata:
  name: edge-1-web-d0bcba53
  namespace: fleet
spec:
  interval: 10m
  layerSelector:
    mediaType: application/vnd.cncf.helm.chart.content.v1.tar+gzip
    operation: copy
  ref:
    digest: sha256:3cd5af33ec962adc9d125fab4d5ca6362ee526e774922926eb97a69e7de14b04
    tag: "1.0.0"
  url: oci://127.0.0.1:25135/charts/app
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  name: edge-1-web
  namespace: fleet
spec:
  chartRef:
    kind: OCIRepository
    name: edge-1-web-d0bcba53
  install:
    crds: CreateReplace
    remediation:
      retries: -1
  interval: 10m
  kubeConfig:
    secretRef:
      name: edge-1-kubeconfig
  releaseName: web
  storageNamespace: web
  targetNamespace: web
  timeout: 7m
  upgrade:
    crds: CreateReplace
    remediation:
      retries: 2
      strategy: rollback
  values:
    edition: first
    host: edge-1.example.com
    replicas: 3
