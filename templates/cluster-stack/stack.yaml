# Converted by `stackgen import cluster-stack`. Where it differs from the original:
<% for omission in omissions %>
# - << omission >>
<% endfor %>
description: << ("The cluster stack " ~ origin.prefix ~ ".") | yaml >>
vars:
  kubernetesVersion: << origin.kubernetes | yaml >>
  classNamespace: clusters  # on the hub; change it here or in stackgen.yaml, so that hub and spokes agree
  controlPlaneReplicas: 1
<% if management.worker_classes %>
  workers:  # MachineDeployments, by name
    default: {class: << management.worker_classes[0] | yaml >>, replicas: 1}
<% else %>
  workers: {}  # MachineDeployments, by name
<% endif %>
  podCIDRs: [192.168.0.0/16]
  serviceCIDRs: [10.96.0.0/12]
  serviceDomain: cluster.local
<% if variables %>
  clusterVariables:  # the ClusterClass's, by name
<< variables >><% else %>
  clusterVariables: {}  # the ClusterClass's, by name
<% endif %>

addons:
<% if management.images %>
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

<% endif %>
  cluster-class:
    target: management
    namespace: ${{ vars.classNamespace }}
<% if management.images %>
    dependsOn: [node-images]
<% endif %>
    manifests: [cluster-class.yaml.j2]
    flux:
      kustomization:
        spec:
          healthCheckExprs:
            - apiVersion: << management.api_version | yaml >>
              kind: ClusterClass
              current: >-
                status.conditions.exists(c, c.type in ['VariablesReady', 'VariablesReconciled']
                && c.status == 'True')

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
            - apiVersion: << management.api_version | yaml >>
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
            - apiVersion: << management.api_version | yaml >>
              kind: Cluster
              name: ${{ cluster.name }}
              namespace: ${{ cluster.kubeconfig.namespace }}
          healthCheckExprs:
            - apiVersion: << management.api_version | yaml >>
              kind: Cluster
              current: >-
                status.conditions.exists(c, c.type in ['Available', 'Ready'] && c.status == 'True')
                && status.conditions.exists(c, c.type == 'TopologyReconciled' && c.status == 'True'
                && (!has(c.observedGeneration) || c.observedGeneration == metadata.generation))
                && !status.conditions.exists(c, c.type == 'RollingOut' && c.status == 'True')
              failed: >-
                status.conditions.exists(c, c.type == 'RemoteConnectionProbe' && c.status == 'False')
                || status.conditions.exists(c, c.type == 'TopologyReconciled' && c.status == 'False'
                && c.reason == 'ReconcileFailed'
                && (!has(c.observedGeneration) || c.observedGeneration == metadata.generation))
<% for name, settings in addons.items() %>

  << name | yaml >>:
<< settings >><% endfor %>
