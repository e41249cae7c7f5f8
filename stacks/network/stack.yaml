description: Pod network and Service routing for clusters that bring none.
kubernetes: ">=1.33 <1.36"
vars:
  apiServerPort: 6443
  podCIDR: 10.244.0.0/16
  kubeProxyReplacement: false
  # The cluster's own version; "1.34" gives v1.34.0.
  kubeProxyTag: v${{ ((cluster.kubernetes | trim('v') | split('.')) + ['0'])[:3] | join('.') }}
  replicas: 1
varsSchema:
  required: [apiServerHost]
  properties:
    apiServerHost:
      description: A name or address at which nodes reach the API server without a Service.
      type: string
      pattern: "^[A-Za-z0-9.-]+$"
    apiServerPort: {type: integer, minimum: 1, maximum: 65535}
    podCIDR: {type: string, pattern: '^([0-9]{1,3}\.){3}[0-9]{1,3}/[0-9]{1,2}$'}
    kubeProxyReplacement: {type: boolean}
    kubeProxyTag: {type: string, pattern: '^v[0-9]+\.[0-9]+\.[0-9]+$'}
    replicas: {type: integer, minimum: 1}

addons:
  # Runs on the host's network, so it becomes ready before there is a CNI.
  kube-proxy:
    namespace: kube-system
    provides: [service-proxy]
    protect: true
    workloads: {proxy: false}  # these two reach the API server by its own name
    manifests: [kube-proxy.yaml.j2]

  cilium:
    namespace: kube-system
    provides: "${{ ['cni', 'service-proxy', 'local-redirect'] if vars.kubeProxyReplacement else ['cni'] }}"
    after: [kube-proxy]
    protect: true
    workloads: {proxy: false, nodeSelector: false}
    chart: {url: "https://helm.cilium.io", name: cilium, version: 1.19.6}
    maxMinorStep: 1  # Cilium tests upgrades and rollbacks only between consecutive minors
    values:
      k8sServiceHost: ${{ vars.apiServerHost }}
      k8sServicePort: ${{ vars.apiServerPort }}
      kubeProxyReplacement: ${{ vars.kubeProxyReplacement }}
      localRedirectPolicies:
        enabled: ${{ vars.kubeProxyReplacement }}
      ipam:
        mode: cluster-pool
        operator:
          clusterPoolIPv4PodCIDRList:
            - ${{ vars.podCIDR }}
      # Without these, pods keep their old configuration until something restarts them.
      rollOutCiliumPods: true
      envoy:
        rollOutPods: true
      operator:
        rollOutPods: true
        replicas: ${{ vars.replicas }}
    flux:
      helmRelease:
        spec: {timeout: 15m}  # an upgrade visits every node
