description: Addresses for LoadBalancer Services on bare metal, announced on the nodes' own network.
kubernetes: ">=1.33 <1.37"
varsSchema:
  required: [loadBalancerAddresses]
  properties:
    loadBalancerAddresses:
      description: Free addresses in the nodes' subnet, as CIDRs or FIRST-LAST ranges.
      type: array
      minItems: 1
      items: {type: string, pattern: "^[0-9.]+(/[0-9]+|-[0-9.]+)$"}

addons:
  metallb:
    namespace: metallb-system
    namespaceMetadata:
      labels: {pod-security.kubernetes.io/enforce: privileged}  # the speaker answers ARP on the host
    dependsOn: [cni]
    protect: true
    chart: {url: "https://metallb.github.io/metallb", name: metallb, version: 0.16.1}
    values:
      frrk8s: {enabled: false}  # only BGP needs it

  metallb-pool:
    namespace: metallb-system
    provides: [load-balancer]
    dependsOn: [metallb]
    protect: true
    manifests: [pool.yaml.j2]
