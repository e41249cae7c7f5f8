description: Resource metrics, Prometheus with Alertmanager and Grafana, and a dashboard.
kubernetes: ">=1.33 <1.37"
vars:
  kubeletInsecureTLS: false
  metricsRetention: 7d
  scrapeControlPlane: false
  dashboardHost: ""
  replicas: 1
varsSchema:
  properties:
    kubeletInsecureTLS:
      description: Let metrics-server accept kubelet certificates that the cluster's CA did not sign.
      type: boolean
    metricsRetention: {type: string, pattern: "^[0-9]+[hdwy]$"}
    scrapeControlPlane:
      description: Scrape etcd, the scheduler and the controller manager.
      type: boolean
    dashboardHost:
      description: One of gatewayHosts to serve the dashboard at; empty for no route.
      type: string
    replicas: {type: integer, minimum: 1}

addons:
  metrics-server:
    namespace: kube-system
    provides: [resource-metrics]
    dependsOn: [cni]
    chart: {url: "https://kubernetes-sigs.github.io/metrics-server", name: metrics-server, version: 3.13.1}
    values:
      replicas: ${{ vars.replicas }}
      args: "${{ ['--kubelet-insecure-tls'] if vars.kubeletInsecureTLS else [] }}"

  # Apart from monitoring, so that other addons can ship ServiceMonitors without waiting for
  # Prometheus. Keep the two charts on the same operator version.
  prometheus-crds:
    namespace: monitoring
    protect: true
    chart: {url: "oci://ghcr.io/prometheus-community/charts/prometheus-operator-crds", version: 31.0.1}

  monitoring:
    namespace: monitoring
    namespaceMetadata:
      labels: {pod-security.kubernetes.io/enforce: privileged}  # node-exporter reads the host
    dependsOn: [cni, dns, prometheus-crds]
    chart: {url: "oci://ghcr.io/prometheus-community/charts/kube-prometheus-stack", version: 88.5.3}
    valuesFiles: [monitoring.yaml]
    values:
      prometheus:
        prometheusSpec:
          replicas: ${{ vars.replicas }}
          retention: ${{ vars.metricsRetention }}
          externalLabels:
            cluster: ${{ cluster.name }}
      alertmanager:
        alertmanagerSpec:
          replicas: ${{ vars.replicas }}
      # A target that can't be reached raises an alert for ever.
      coreDns:
        enabled: ${{ has('coredns') }}
      kubeProxy:
        enabled: ${{ has('kube-proxy') }}
      kubeEtcd:
        enabled: ${{ vars.scrapeControlPlane }}
      kubeScheduler:
        enabled: ${{ vars.scrapeControlPlane }}
      kubeControllerManager:
        enabled: ${{ vars.scrapeControlPlane }}
    flux:
      helmRelease:
        spec: {timeout: 10m}

  headlamp:
    dependsOn: [cni]
    chart: {url: "https://kubernetes-sigs.github.io/headlamp", name: headlamp, version: 0.45.0}
    values:
      # People sign in with their own token. The chart would make the pod cluster-admin.
      clusterRoleBinding: {create: false}
      resources:
        requests: {cpu: 50m, memory: 128Mi}

  headlamp-route:
    namespace: headlamp
    when: vars.dashboardHost != ''
    dependsOn: [headlamp, gateway]
    manifests: [headlamp-route.yaml.j2]
