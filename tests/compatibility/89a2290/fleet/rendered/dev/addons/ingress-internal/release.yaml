# Written by stackgen. Change the inputs, not this file.
apiVersion: source.toolkit.fluxcd.io/v1
kind: OCIRepository
metadata:
  name: ingress-internal-d0bcba53
  namespace: ingress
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
  name: ingress-internal
  namespace: ingress
spec:
  chartRef:
    kind: OCIRepository
    name: ingress-internal-d0bcba53
  install:
    crds: CreateReplace
    remediation:
      retries: -1
  interval: 10m
  postRenderers:
    - kustomize:
        patches:
          - patch: |
              - op: add
                path: /data/patched
                value: "yes"
            target:
              kind: ConfigMap
  releaseName: ingress-internal
  timeout: 7m
  upgrade:
    crds: CreateReplace
    remediation:
      retries: 2
      strategy: rollback
  values:
    port: 8443
