apiVersion: source.toolkit.fluxcd.io/v1
kind: OCIRepository
metadata:
  name: gateway-chart
spec:
  interval: 1h
  url: oci://registry.example.com/charts/gateway
  ref: {tag: 2.4.0}
  layerSelector:
    mediaType: application/vnd.cncf.helm.chart.content.v1.tar+gzip
    operation: copy
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  name: proxy
spec:
  interval: 30m
  targetNamespace: edge-system
  storageNamespace: edge-state
  chartRef: {kind: OCIRepository, name: gateway-chart}
  valuesFrom:
    - {kind: ConfigMap, name: proxy-values}
  values:
    replicas: 2
    public: &port {port: 443}
    first: *port
    private: &port {port: 8443}
    second: *port
    tracing: on
    mode: 0755
    tag: "1.10"
    since: 2025-03-04
    resources: null
    selector: {}
    annotations:
      example.com/team.name: edge
    logFormat: "{{ .Release.Name }} ${{ github.sha }} $${{ kept }}"
    script: |
      #!/bin/sh

      exec proxy
