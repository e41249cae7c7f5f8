addons:
  network:
    namespace: kube-system
    provides: [cni]
    protect: true
    chart: {url: "https://charts.example.com", name: net, version: 1.2.3, secretRef: charts}
    flux:
      helmRelease:
        spec: {timeout: 15m}

  oci:
    namespace: apps
    namespaceMetadata:
      labels: {team: apps}
      annotations: {example.com/owner: "Apps & more"}
    dependsOn: [cni]
    chart: {url: "oci://registry.example.com/charts/oci", version: 1.0.0+build.1}
    values: {resources: null}
    valuesFrom:
      - {kind: ConfigMap, name: settings}
    manifests: [values]
    patches:
      - target: {kind: Deployment}
        patch: [{op: add, path: /spec/replicas, value: 2}]

  git:
    dependsOn: [oci]
    after: [absent]
    paused: true
    chart: {url: "https://git.example.com/charts.git", path: charts/git, tag: v1}
    manifests: [plain/one.yaml]

  local:
    namespace: apps
    chart: {path: chart}

  existing:
    namespace: apps
    chart:
      sourceRef: {kind: HelmRepository, name: shared, namespace: flux-system}
      name: existing
      version: 2.0.0
    flux:
      kustomization:
        metadata: {name: legacy, namespace: apps}
      helmRelease:
        spec:
          install: {remediation: !unset }

  from-git:
    dependsOn: [existing]
    source: {url: "https://git.example.com/crds.git", path: config/crd, branch: main}
    floating: true

  from-oci:
    namespace: tools
    paused: true
    source: {url: "oci://registry.example.com/manifests", tag: v2}

  from-bucket:
    source: {bucket: manifests, endpoint: s3.example.com, provider: aws, region: eu-west-1}

  files:
    namespace: files
    manifests: [plain, overlay]
    patches:
      - patch: |
          apiVersion: v1
          kind: ConfigMap
          metadata: {name: one, namespace: files}
          data: {cluster: "${{ cluster.name }}"}
