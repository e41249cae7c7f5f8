kind: Cluster
name: dev
labels: {env: dev, provider: eks}
kubernetes: "1.35"
provides: [cni, dns, service-proxy, load-balancer]
stacks: [flux, karpenter, kyverno, external-secrets, external-dns, velero]
vars:
  clusterDNS: 172.20.0.10
  karpenterNodeRole: dev-nodes
  karpenterAmi: al2023@v20240807
  externalDnsProvider: aws
  externalDnsDomains: ["${{ vars.domain }}"]
  veleroProvider: aws
  veleroBucket: acme-backups
  veleroConfig: {region: eu-west-1}
  secretStores:
    aws: {provider: {aws: {service: SecretsManager, region: eu-west-1}}}
addons:
  monitoring:
    values:
      prometheus:
        prometheusSpec:
          storageSpec:
            volumeClaimTemplate:
              spec:
                storageClassName: gp3
                accessModes: [ReadWriteOnce]
                resources:
                  requests: {storage: 20Gi}
---
kind: Cluster
name: staging
labels: {env: staging, provider: metal, dataplane: ebpf}
kubernetes: 1.34.3
vars:
  podCIDR: 10.16.0.0/16
  loadBalancerAddresses: [192.0.2.64/28]
  dashboardHost: dashboard.${{ vars.domain }}
  gatewayHosts:
    - ${{ vars.dashboardHost }}
---
kind: Cluster
name: prod-eu
labels: {env: prod, provider: metal, dataplane: ebpf}
kubernetes: 1.34.3
vars:
  podCIDR: 10.32.0.0/14
  loadBalancerAddresses: [198.51.100.64/27]
  gatewayHosts: [eu.acme.example]
---
kind: Cluster
name: prod-us
labels: {env: prod, provider: metal, dataplane: iptables}
kubernetes: 1.33.4
vars:
  podCIDR: 10.36.0.0/14
  loadBalancerAddresses: [203.0.113.64-203.0.113.95]
  gatewayHosts: [us.acme.example]
