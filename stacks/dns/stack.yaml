description: Cluster DNS, and a cache for it on every node.
kubernetes: ">=1.33 <1.37"
vars:
  clusterDNS: 10.96.0.10
  replicas: 1
varsSchema:
  properties:
    clusterDNS:
      description: The address of the kube-dns Service, which the kubelets give to pods.
      type: string
      pattern: '^([0-9]{1,3}\.){3}[0-9]{1,3}$'
    replicas: {type: integer, minimum: 1}

addons:
  coredns:
    namespace: kube-system
    provides: [dns]
    dependsOn: [cni, service-proxy]
    protect: true
    chart: {url: "oci://ghcr.io/coredns/charts/coredns", version: 1.46.2}
    values:
      # The node cache and monitoring find cluster DNS by this label and Service name.
      k8sAppLabelOverride: kube-dns
      service:
        name: kube-dns
        clusterIP: ${{ vars.clusterDNS }}
      replicaCount: ${{ vars.replicas }}
      priorityClassName: system-cluster-critical
      serviceAccount: {create: true}
      podDisruptionBudget: {maxUnavailable: 1}
      resources:
        limits: {cpu: null}  # throttling here slows every lookup
      tolerations:
        - {key: CriticalAddonsOnly, operator: Exists}
        - {key: node-role.kubernetes.io/control-plane, effect: NoSchedule}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {k8s-app: kube-dns}

  node-local-dns:
    namespace: kube-system
    dependsOn: [dns, service-proxy]
    after: [local-redirect]
    protect: true
    manifests:
      - node-local-dns.yaml.j2
      - path: local-redirect.yaml
        when: has('local-redirect')
