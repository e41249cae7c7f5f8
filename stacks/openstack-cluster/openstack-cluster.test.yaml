name: the cluster is made from the release's class, with its own pools
cluster:
  name: edge
  hub: mgmt
  kubeconfig: {namespace: clusters}
  vars:
    workers:
      large: {replicas: 4, flavor: m1.xlarge}
expect:
  - manifest('Cluster', 'edge').spec.topology.classRef.name == manifest('ClusterClass', 'openstack-cluster').metadata.name
  - manifest('Cluster', 'edge').spec.topology.workers.machineDeployments | map(attribute='name') | list == ['default', 'large']
  - manifest('Cluster', 'edge').spec.topology.version in addons.node-images.manifests[0].spec.resource.content.download.url
  # Nodes are tainted until both run.
  - addons.cilium.waitsFor == ['cluster']
  - addons.openstack-ccm.waitsFor == ['cluster']
---
name: etcd needs an odd number of members
cluster:
  hub: mgmt
  vars: {controlPlaneReplicas: 2}
fails: controlPlaneReplicas
---
name: it needs a hub
fails: is applied on a hub, and the cluster has none
