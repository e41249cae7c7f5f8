description: From a hub, give a new cluster a network and then a Flux of its own.
vars:
  syncBranch: main
  syncPath: rendered
varsSchema:
  dependentRequired:
    syncCluster: [syncUrl]
  properties:
    syncCluster: {description: The standalone Cluster whose output the new Flux follows., type: string}
    syncUrl: {description: As repository.url., type: string, pattern: "^(https?|ssh)://"}
    syncBranch: {type: string}
    syncPath: {type: string, pattern: '^[\w-][\w.-]*(/[\w-][\w.-]*)*$'}
    syncSecret: {type: string}

addons:
  bootstrap-cni:
    when: not has('cni')
    namespace: kube-system
    after: [cluster]
    provides: [cni]
    protect: true
    workloads: {proxy: false, nodeSelector: false}
    chart: {url: "https://helm.cilium.io", name: cilium, version: 1.19.6}
    maxMinorStep: 1  # Cilium tests upgrades and rollbacks only between consecutive minors
    values:
      ipam: {mode: kubernetes}
      rollOutCiliumPods: true
      envoy: {rollOutPods: true}
      operator: {rollOutPods: true, replicas: 1}
    flux:
      helmRelease:
        spec: {releaseName: cilium, timeout: 15m}

  # Uninstalling it would delete Flux's CRDs, and with them all that it runs.
  flux:
    namespace: flux-system
    dependsOn: [cni]
    after: [cloud-controller]
    protect: true
    chart: {url: "oci://ghcr.io/fluxcd-community/charts/flux2", version: 2.18.3}
    values:
      imageAutomationController: {create: false}
      imageReflectionController: {create: false}

  flux-sync:
    when: vars.syncCluster is defined
    namespace: flux-system
    dependsOn: [flux]
    protect: true
    workloads: false  # the standalone Cluster has its own
    manifests: [sync.yaml.j2]
