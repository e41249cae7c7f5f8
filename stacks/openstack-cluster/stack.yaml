description: A cluster on OpenStack, made by Cluster API on a hub, with its node image, network and volumes.
vars:
  # These three belong together, and change with a release. The image is built by OSISM.
  kubernetesVersion: v1.34.7
  nodeImageUrl: https://nbg1.your-objectstorage.com/osism/openstack-k8s-capi-images/ubuntu-2404-kube-v1.34/ubuntu-2404-kube-v1.34.7.qcow2
  nodeImageSha256: f7bf12297833cca14de6d24081c8a01e99143651e4c01431b911375300550fe0
  classNamespace: clusters
  cloudSecret: openstack
  cloudName: openstack
  controlPlaneReplicas: 3
  controlPlaneFlavor: m1.medium
  workerFlavor: m1.large
  workers:
    default: {replicas: 2}
  nodeCIDR: 10.8.0.0/20
  podCIDR: 10.244.0.0/16
  serviceCIDR: 10.96.0.0/12
varsSchema:
  $defs:
    cidr: {type: string, pattern: '^([0-9]{1,3}\.){3}[0-9]{1,3}/[0-9]{1,2}$'}
  properties:
    kubernetesVersion: {type: string, pattern: '^v1\.[0-9]+\.[0-9]+$'}
    nodeImageSha256: {type: string, pattern: "^[0-9a-f]{64}$"}
    controlPlaneReplicas: {description: Odd for the sake of etcd., enum: [1, 3, 5, 7]}
    controlPlaneFlavor: {type: string}
    workerFlavor: {type: string}
    externalNetwork: {type: string}
    workers:
      type: object
      minProperties: 1
      additionalProperties:
        type: object
        required: [replicas]
        additionalProperties: false
        properties:
          replicas: {type: integer, minimum: 0}
          flavor: {type: string}
          failureDomain: {type: string}
    nodeCIDR: {$ref: "#/$defs/cidr"}
    podCIDR: {$ref: "#/$defs/cidr"}
    serviceCIDR: {$ref: "#/$defs/cidr"}

addons:
  node-images:
    target: management
    namespace: ${{ vars.classNamespace }}
    manifests: [node-images.yaml.j2]
    flux:
      kustomization:
        spec:
          timeout: 30m
          healthCheckExprs:
            - apiVersion: openstack.k-orc.cloud/v1alpha1
              kind: Image
              current: >-
                status.conditions.exists(c, c.type == 'Available' && c.status == 'True'
                && c.observedGeneration == metadata.generation)
              failed: >-
                status.conditions.exists(c, c.reason in ['InvalidConfiguration', 'UnrecoverableError']
                && c.observedGeneration == metadata.generation)

  cluster-class:
    target: management
    namespace: ${{ vars.classNamespace }}
    dependsOn: [node-images]
    manifests: [cluster-class.yaml.j2]
    flux:
      kustomization:
        spec:
          healthCheckExprs:
            - apiVersion: cluster.x-k8s.io/v1beta2
              kind: ClusterClass
              current: status.conditions.exists(c, c.type == 'VariablesReady' && c.status == 'True')

  # Ready once its API server answers. Nodes can't be ready before the addons that wait for this.
  cluster:
    target: hub
    dependsOn: [cluster-class]
    manifests: [cluster.yaml.j2]
    flux:
      kustomization:
        spec:
          timeout: 30m
          healthCheckExprs:
            - apiVersion: cluster.x-k8s.io/v1beta2
              kind: Cluster
              current: status.conditions.exists(c, c.type == 'ControlPlaneInitialized' && c.status == 'True')
              failed: >-
                status.conditions.exists(c, c.type == 'TopologyReconciled' && c.status == 'False'
                && c.reason == 'ReconcileFailed'
                && (!has(c.observedGeneration) || c.observedGeneration == metadata.generation))

  # Ready once every machine runs this release. Rollouts wait for it, and no addon does.
  cluster-ready:
    target: hub
    dependsOn: [cluster]
    manifests: [cluster-ready.yaml.j2]
    flux:
      kustomization:
        spec:
          timeout: 1h
          wait: false
          healthChecks:
            - apiVersion: cluster.x-k8s.io/v1beta2
              kind: Cluster
              name: ${{ cluster.name }}
              namespace: ${{ cluster.kubeconfig.namespace }}
          healthCheckExprs:
            - apiVersion: cluster.x-k8s.io/v1beta2
              kind: Cluster
              current: >-
                status.conditions.exists(c, c.type == 'Available' && c.status == 'True')
                && status.conditions.exists(c, c.type == 'TopologyReconciled' && c.status == 'True'
                && c.observedGeneration == metadata.generation)
                && !status.conditions.exists(c, c.type == 'RollingOut' && c.status == 'True')
              failed: >-
                status.conditions.exists(c, c.type == 'RemoteConnectionProbe' && c.status == 'False')
                || status.conditions.exists(c, c.type == 'TopologyReconciled' && c.status == 'False'
                && c.reason == 'ReconcileFailed'
                && (!has(c.observedGeneration) || c.observedGeneration == metadata.generation))

  # Nodes are tainted until both of the next two run, so neither waits for the other.
  cilium:
    namespace: kube-system
    dependsOn: [cluster]
    provides: [cni]
    protect: true
    workloads: {proxy: false, nodeSelector: false}
    chart: {url: "https://helm.cilium.io", name: cilium, version: 1.19.6}
    maxMinorStep: 1  # Cilium tests upgrades and rollbacks only between consecutive minors
    values:
      ipam: {mode: kubernetes}
      rollOutCiliumPods: true
      envoy: {rollOutPods: true}
      operator: {rollOutPods: true, replicas: 1}
    flux:
      helmRelease:
        spec: {timeout: 15m}  # an upgrade visits every node

  openstack-ccm:
    namespace: kube-system
    dependsOn: [cluster]
    provides: [cloud-controller, load-balancer]
    protect: true
    chart:
      url: https://kubernetes.github.io/cloud-provider-openstack
      name: openstack-cloud-controller-manager
      version: 2.34.2
    values:
      cluster:
        name: ${{ cluster.name }}
      secret: {enabled: true, create: false, name: cloud-config}
      dnsPolicy: Default  # the cluster's DNS can't start before this has run
      tolerations:
        - {key: node.cloudprovider.kubernetes.io/uninitialized, operator: Exists}
        - {key: node.kubernetes.io/not-ready, operator: Exists}
        - {key: node-role.kubernetes.io/control-plane, operator: Exists}

  cinder-csi:
    namespace: kube-system
    dependsOn: [cni, cloud-controller]
    protect: true
    chart:
      url: https://kubernetes.github.io/cloud-provider-openstack
      name: openstack-cinder-csi
      version: 2.34.3
    values:
      clusterID: ${{ cluster.name }}
      secret: {enabled: true, create: false, hostMount: false, name: cloud-config}
      storageClass:
        delete: {isDefault: true}
