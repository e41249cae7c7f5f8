name: kube-proxy has the cluster's version, and comes before Cilium
cluster:
  kubernetes: "1.34"
  vars: {apiServerHost: api.example.com, podCIDR: 10.16.0.0/16, kubeProxyReplacement: false}
expect:
  - manifest('DaemonSet', 'kube-proxy').spec.template.spec.containers[0].image.endswith(':v1.34.0')
  - addons.cilium.waitsFor == ['kube-proxy']
  - addons.cilium.values.ipam.operator.clusterPoolIPv4PodCIDRList == ['10.16.0.0/16']
  - object('ConfigMap', 'cilium-config').data['cluster-pool-ipv4-cidr'] == '10.16.0.0/16'
---
name: Cilium can replace kube-proxy
cluster:
  kubernetes: 1.34.3
  vars: {apiServerHost: api.example.com, kubeProxyReplacement: true}
  addons:
    kube-proxy: {enabled: false}
expect:
  - addons | list == ['cilium']
  - addons.cilium.values.k8sServiceHost == 'api.example.com'
  - addons.cilium.values.localRedirectPolicies.enabled
---
name: a Kubernetes that this Cilium was not tested on is refused
cluster:
  kubernetes: "1.36"
  vars: {apiServerHost: api.example.com}
fails: ">=1.33 <1.36"
