addons:
  network:
    namespace: kube-system
    provides: [cni]
    protect: true
    chart: {url: 'http://127.0.0.1:38909', name: app, version: 1.x, secretRef: charts}
    valuesFiles: [network.yaml]
  ingress:
    each: {internal: {port: 8443}, public: {port: 443}}
    namespace: ingress
    dependsOn: [cni]
    chart: {url: 'oci://127.0.0.1:25135/charts/app', version: 1.0.0}
    values:
      port: ${{ each.value.port }}
    patches:
      - target: {kind: ConfigMap}
        patch: [{op: add, path: /data/patched, value: 'yes'}]
  local:
    paused: true
    chart: {path: chart}
    manifests: [token.sops.yaml]
  vendored:
    vendor: true
    chart: {url: 'http://127.0.0.1:38909', name: app, version: 1.0.0}
  downloaded:
    namespace: tools
    manifests: ['http://127.0.0.1:38909/install.yaml']
  overlay:
    namespace: tools
    after: [downloaded]
    when: ${{ cluster.labels.ring != 'prod' }}
    manifests: [overlay]
  labelled:
    namespace: labelled
    namespaceMetadata:
      labels: {team: web}
      annotations: {example.com/owner: Web & more}
    manifests: [../../shared/base/settings.yaml]
  from-git:
    namespace: tools
    source: {url: 'http://127.0.0.1:33935/source.git', path: deploy, branch: main}
