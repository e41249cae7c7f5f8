# Written by stackgen. Change the inputs, not this file.
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  name: local
  namespace: local
spec:
  chart:
    spec:
      chart: ./rendered/dev/charts/local-b2aee79c
      sourceRef:
        kind: GitRepository
        name: stackgen
        namespace: flux-system
  install:
    crds: CreateReplace
    remediation:
      retries: -1
  interval: 10m
  releaseName: local
  suspend: true
  timeout: 7m
  upgrade:
    crds: CreateReplace
    remediation:
      retries: 2
      strategy: rollback
