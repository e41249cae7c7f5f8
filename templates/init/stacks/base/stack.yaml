# yaml-language-server: $schema=../../schemas/stack.json
description: What every cluster runs.

# Defaults. stackgen.yaml, groups and clusters override them, in that order.
vars:
  replicas: 1

addons:
  podinfo:
    namespace: podinfo
    chart:
      url: oci://ghcr.io/stefanprodan/charts/podinfo
      version: 6.9.2
    values:
      replicaCount: ${{ vars.replicas }}
      ui:
        message: Hello from ${{ cluster.name }}

  hello:
    namespace: podinfo
    dependsOn: [podinfo]
    manifests: [hello]
