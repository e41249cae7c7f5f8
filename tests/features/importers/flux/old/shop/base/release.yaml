apiVersion: source.toolkit.fluxcd.io/v1
kind: GitRepository
metadata:
  name: shop
spec:
  interval: 10m
  url: https://git.example.com/harbour/shop
  ref: {branch: stable}
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  name: shop
spec:
  interval: 30m
  chart:
    spec:
      chart: ./deploy/chart
      sourceRef: {kind: GitRepository, name: shop}
  values:
    host: shop.${REGION}.${DOMAIN}
    replicas: 1
