# Both charts come from one repository.
apiVersion: source.toolkit.fluxcd.io/v1
kind: HelmRepository
metadata: {name: lantern, namespace: observability}
spec: {interval: 1h, url: "https://charts.example.com/lantern"}
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: metrics, namespace: observability}
spec:
  interval: 1h
  chart:
    spec:
      chart: metrics
      version: 3.x
      sourceRef: {kind: HelmRepository, name: lantern}
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: logs, namespace: observability}
spec:
  interval: 1h
  chart:
    spec:
      chart: logs
      version: 1.2.0
      sourceRef: {kind: HelmRepository, name: lantern}
