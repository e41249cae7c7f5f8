kind: Cluster
name: dev
kubernetes: 1.34
labels: {ring: canary}
stacks:
  extras: {}
  audit: {version: 1.0.0}
---
kind: Cluster
name: lab
labels: {ring: canary}
stacks:
  platform: {channel: fast}
mirrors:
  images.example.com: mirror.example.com/images
---
kind: Cluster
name: staging
labels: {ring: early}
stacks: [spoke]
---
kind: Cluster
name: mgmt
stacks:
  platform: !unset
workloads:
  nodeSelector: {example.com/pool: infra}
  tolerations: [{key: example.com/pool, operator: Exists}]
  imagePullSecrets: [registry]
  proxy: {https: 'http://proxy.example.com:3128', noProxy: [.example.com]}
addons:
  placed:
    chart: {url: 'oci://127.0.0.1:25135/charts/app', version: 1.0.0}
---
kind: Cluster
name: edge-1
hub: mgmt
kubeconfig: {namespace: fleet}
labels: {ring: prod}
stacks: [spoke]
