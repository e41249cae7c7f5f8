kind: Cluster
name: edge
kubernetes: 1.34
stacks: [all]
addons:
  secrets:
    namespace: apps
    manifests: [secrets/edge.sops.yaml]
