kind: Cluster
name: mgmt
labels: {env: prod, provider: eks}
kubernetes: "1.35"
provides: [cni, dns, service-proxy, load-balancer]
stacks: [runner]
vars:
  clusterDNS: 172.20.0.10
  runnerImage: registry.example.com/acme/stackgen:0.1.0
  runnerUrl: https://git.example.com/acme/fleet.git
  runnerReports: [https://git.example.com/acme/reports.git]
---
kind: Group
name: spokes
selector: role=spoke
priority: 10
stacks: !unset  # each names its own
---
# The hub makes this cluster, and drives its addons.
kind: Cluster
name: edge
hub: mgmt
kubeconfig: {namespace: clusters}
labels: {env: dev, provider: openstack, role: spoke}
provides: [dns, service-proxy]  # from kubeadm
stacks: [openstack-cluster, certificates]
vars:
  externalNetwork: public
  workers:
    large: {replicas: 1, flavor: m1.xlarge}
workloads:
  proxy:
    https: http://proxy.acme.example:3128
    noProxy: [.acme.example, 10.0.0.0/8, 169.254.169.254]
---
# The hub only gives this cluster a network and Flux, which then follows the document below.
kind: Cluster
name: lab-seed
hub: mgmt
kubeconfig: {name: lab-kubeconfig, namespace: clusters}
labels: {env: dev, role: spoke}
stacks: [bootstrap]
vars:
  syncCluster: lab
  syncUrl: https://git.example.com/acme/fleet.git
  syncSecret: flux-system
---
kind: Cluster
name: lab
labels: {env: dev}
kubernetes: 1.34.3
flux: {version: "2.8"}
provides: [cni, dns, service-proxy]
stacks:
  dns: !unset
  gateway: !unset
