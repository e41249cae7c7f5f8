name: CoreDNS and the node cache answer at the address that the kubelets give out
cluster:
  provides: [cni, service-proxy]
  vars: {clusterDNS: 172.20.0.10}
expect:
  - addons.coredns.values.service.clusterIP == '172.20.0.10'
  - manifest('DaemonSet', 'node-local-dns').spec.template.spec.hostNetwork
  - "'bind 169.254.20.10 172.20.0.10' in manifest('ConfigMap', 'node-local-dns').data['Corefile.base']"
  - object('Service', 'kube-dns').spec.clusterIP == '172.20.0.10'
---
name: with Cilium's redirect, the cache leaves the host's network
cluster:
  provides: [cni, service-proxy, local-redirect]
expect:
  - not manifest('DaemonSet', 'node-local-dns').spec.template.spec.hostNetwork
  - manifest('CiliumLocalRedirectPolicy', 'node-local-dns').metadata.namespace == 'kube-system'
---
name: a range is no address
cluster:
  provides: [cni, service-proxy]
  vars: {clusterDNS: 10.96.0.0/12}
fails: clusterDNS
