"""The inputs that the recorder gives a release. A word such as @REGISTRY@ stands for one of its servers."""

from tests.bed import samples

CONFIG = """\
apiVersion: stackgen/v1
repository: {url: 'ssh://git@git.example.com/acme/fleet.git', secretRef: fleet-key}
flux: {version: '2.9', decryptionSecret: sops-age}
defaults:
  helmRelease:
    spec: {timeout: 7m}
vars: {domain: example.com}
catalogs:
  provider: {url: '@CATALOG@'}
rollout:
  onFailure: rollback
  waves:
    - {name: canary, selector: ring=canary}
    - {name: early, selector: ring=early, soak: 1s}
    - {name: prod, selector: ring=prod, maxConcurrency: 50%, approval: true}
policies:
  inventory/tenants/blue:
    clusters: [blue-*]
    stacks:
      platform: {channels: [stable]}
    vars: [domain]
    labels: [{ring: [prod]}]
    addons:
      web: [values.replicas]
"""

PLATFORM = """\
description: What reaches the clusters through channels
kubernetes: '>=1.31'
vars: {replicas: 1}
varsSchema:
  properties:
    replicas: {type: integer}
addons:
  web:
    namespace: web
    chart: {url: '@REGISTRY@', version: ^1.0}
    values:
      edition: first
      host: ${{ cluster.name }}.${{ vars.domain }}
      replicas: ${{ vars.replicas }}
"""

EXTRAS = """\
addons:
  network:
    namespace: kube-system
    provides: [cni]
    protect: true
    chart: {url: '@CHARTS@', name: app, version: 1.x, secretRef: charts}
    valuesFiles: [network.yaml]
  ingress:
    each: {internal: {port: 8443}, public: {port: 443}}
    namespace: ingress
    dependsOn: [cni]
    chart: {url: '@REGISTRY@', version: 1.0.0}
    values:
      port: ${{ each.value.port }}
    patches:
      - target: {kind: ConfigMap}
        patch: [{op: add, path: /data/patched, value: 'yes'}]
  local:
    paused: true
    chart: {path: chart}
    manifests: [token.sops.yaml]
  vendored:
    vendor: true
    chart: {url: '@CHARTS@', name: app, version: 1.0.0}
  downloaded:
    namespace: tools
    manifests: ['@CHARTS@/install.yaml']
  overlay:
    namespace: tools
    after: [downloaded]
    when: ${{ cluster.labels.ring != 'prod' }}
    manifests: [overlay]
  labelled:
    namespace: labelled
    namespaceMetadata:
      labels: {team: web}
      annotations: {example.com/owner: Web & more}
    manifests: [../../shared/base/settings.yaml]
  from-git:
    namespace: tools
    source: {url: '@GIT@', path: deploy, branch: main}
"""

SPOKE = """\
addons:
  settings:
    namespace: web
    dependsOn: [web]
    manifests: [../../shared/base/settings.yaml]
  from-oci:
    source: {url: '@ARTIFACT@', tag: v1}
"""

CLUSTERS = """\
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
    chart: {url: '@REGISTRY@', version: 1.0.0}
---
kind: Cluster
name: edge-1
hub: mgmt
kubeconfig: {namespace: fleet}
labels: {ring: prod}
stacks: [spoke]
"""

GROUPS = """\
kind: Group
name: all
stacks:
  platform: {channel: stable}
---
kind: Group
name: prod
selector: ring=prod
priority: 10
vars: {replicas: 3}
"""

TENANT = """\
kind: Cluster
name: blue-1
labels: {ring: prod}
vars: {domain: blue.example.com}
addons:
  web:
    values: {replicas: 2}
"""

SECRET = """\
apiVersion: v1
kind: Secret
metadata:
    name: token
stringData:
    token: ENC[AES256_GCM,data:AAAA,iv:AAAA,tag:AAAA,type:str]
sops:
    mac: ENC[AES256_GCM,data:AAAA,iv:AAAA,tag:AAAA,type:str]
    encrypted_regex: ^(data|stringData)$
"""

POD = """\
apiVersion: v1
kind: Pod
metadata:
  name: {{ .Release.Name }}
spec:
  containers: [{name: app, image: 'images.example.com/app:1'}]
"""


def chart(version):
    """Return a chart that runs one image."""
    return {**samples.chart(version=version), "templates/pod.yaml": POD}


FLEET = {
    "stackgen.yaml": CONFIG,
    "inventory/clusters.yaml": CLUSTERS,
    "inventory/groups.yaml": GROUPS,
    "inventory/shops.csv": "Name,Kubernetes,labels.ring,vars.replicas,Notes\nshop-1,1.33,prod,5,New\n",
    "inventory/tenants/blue/cluster.yaml": TENANT,
    "shared/base/kustomization.yaml": "resources: [settings.yaml]\n",
    "shared/base/settings.yaml": samples.config_map("settings", greeting="hello"),
    "stacks/platform/stack.yaml": PLATFORM,
    "stacks/spoke/stack.yaml": SPOKE,
    "stacks/extras/stack.yaml": EXTRAS,
    "stacks/extras/network.yaml": "mtu: 1400\nmode: 'on'\nzone: '007'\n",
    "stacks/extras/token.sops.yaml": SECRET,
    "stacks/extras/chart/Chart.yaml": {"apiVersion": "v2", "name": "local", "version": "0.1.0"},
    "stacks/extras/chart/templates/pod.yaml": POD,
    "stacks/extras/overlay/kustomization.yaml": {
        "resources": ["../../../shared/base"],
        "namePrefix": "my-",
        "patches": [{"path": "patch.yaml"}],
    },
    "stacks/extras/overlay/patch.yaml.j2": samples.config_map("settings", cluster="${{ cluster.name }}"),
}

CATALOG = {
    "stackgen.yaml": "apiVersion: stackgen/v1\nrepository: {url: 'https://git.example.com/provider.git'}\n",
    "inventory/all.yaml": "kind: Cluster\nname: test\nstacks: [audit]\n",
    "stacks/audit/stack.yaml": "addons:\n  audit: {namespace: audit, manifests: [rules.yaml]}\n",
    "stacks/audit/rules.yaml": samples.config_map("rules"),
}
