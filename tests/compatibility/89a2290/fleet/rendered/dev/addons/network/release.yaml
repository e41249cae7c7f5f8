# Written by stackgen. Change the inputs, not this file.
apiVersion: source.toolkit.fluxcd.io/v1
kind: HelmRepository
metadata:
  annotations:
    reconcile.fluxcd.io/requestedAt: "1.0.0"
  name: network
  namespace: kube-system
spec:
  interval: 10m
  secretRef:
    name: charts
  url: http://127.0.0.1:38909
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  name: network
  namespace: kube-system
spec:
  chart:
    spec:
      chart: app
      sourceRef:
        kind: HelmRepository
        name: network
      version: "1.0.0"
  install:
    crds: CreateReplace
    strategy:
      name: RetryOnFailure
  interval: 10m
  releaseName: network
  timeout: 7m
  upgrade:
    crds: CreateReplace
    strategy:
      name: RetryOnFailure
  values:
    mode: "on"
    mtu: 1400
    zone: "007"
