name: the pool has the cluster's addresses, and waits for MetalLB's CRDs
cluster:
  provides: [cni]
  vars: {loadBalancerAddresses: [192.0.2.64/28, 192.0.2.100-192.0.2.110]}
expect:
  - manifest('IPAddressPool', 'default').spec.addresses == ['192.0.2.64/28', '192.0.2.100-192.0.2.110']
  - addons.metallb-pool.waitsFor == ['metallb']
  - objects | selectattr('kind', 'eq', 'DaemonSet') | map(attribute='metadata.name') | list == ['metallb-speaker']
---
name: a pool needs addresses
cluster:
  provides: [cni]
  vars: {loadBalancerAddresses: []}
fails: loadBalancerAddresses
