name: the pool comes last, and finds the cluster's subnets by its name
cluster:
  name: shop
  provides: [cni]
  vars: {karpenterNodeRole: nodes, karpenterAmi: al2023@v20240807, karpenterCapacity: [spot, on-demand]}
expect:
  - addons.karpenter-nodes.waitsFor == ['karpenter', 'karpenter-crd']
  - addons.karpenter.version == addons.karpenter-crd.version
  - manifest('EC2NodeClass', 'default').spec.subnetSelectorTerms[0].tags['karpenter.sh/discovery'] == 'shop'
  - manifest('NodePool', 'default').spec.template.spec.requirements[3]['values'] == ['spot', 'on-demand']
  - (object('Deployment', 'karpenter').spec.template.spec.containers[0].env | selectattr('name', 'eq', 'CLUSTER_NAME') | first).value == 'shop'
  - object('CustomResourceDefinition', 'nodepools.karpenter.sh').metadata.annotations['helm.sh/resource-policy'] == 'keep'
---
name: an image that changes by itself is refused
cluster:
  provides: [cni]
  vars: {karpenterNodeRole: nodes, karpenterAmi: al2023@latest}
fails: karpenterAmi
