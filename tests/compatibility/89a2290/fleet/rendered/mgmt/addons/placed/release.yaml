# Written by stackgen. Change the inputs, not this file.
apiVersion: source.toolkit.fluxcd.io/v1
kind: OCIRepository
metadata:
  name: placed-d0bcba53
  namespace: placed
spec:
  interval: 10m
  layerSelector:
    mediaType: application/vnd.cncf.helm.chart.content.v1.tar+gzip
    operation: copy
  ref:
    digest: sha256:3cd5af33ec962adc9d125fab4d5ca6362ee526e774922926eb97a69e7de14b04
    tag: "1.0.0"
  url: oci://127.0.0.1:25135/charts/app
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  name: placed
  namespace: placed
spec:
  chartRef:
    kind: OCIRepository
    name: placed-d0bcba53
  install:
    crds: CreateReplace
    remediation:
      retries: -1
  interval: 10m
  postRenderers:
    - kustomize:
        patches:
          - patch: |
              # workloads: take out the pod spec
              [{"op": "add", "path": "/stackgen", "value": {"apiVersion": "v1", "kind": "Pod", "names": {}}}, {"op": "move", "from": "/spec/template/spec", "path": "/stackgen/spec"}]
            target:
              group: "|apps|batch"
              kind: "DaemonSet|Deployment|ReplicaSet|StatefulSet|Job"
          - patch: |
              # workloads: take out the pod spec
              [{"op": "add", "path": "/stackgen", "value": {"apiVersion": "v1", "kind": "Pod", "names": {}}}, {"op": "move", "from": "/spec/jobTemplate/spec/template/spec", "path": "/stackgen/spec"}]
            target:
              group: "|apps|batch"
              kind: CronJob
          - patch: |
              # workloads: take out the pod spec
              [{"op": "add", "path": "/stackgen", "value": {"apiVersion": "v1", "kind": "Pod", "names": {}}}, {"op": "move", "from": "/spec", "path": "/stackgen/spec"}]
            target:
              group: "|apps|batch"
              kind: Pod
          - patch: |
              # workloads: nodeSelector
              apiVersion: v1
              kind: Any
              metadata:
                name: any
              stackgen:
                spec:
                  nodeSelector:
                    example.com/pool: infra
            target:
              group: "|apps|batch"
              kind: "Deployment|ReplicaSet|StatefulSet|Job|CronJob|Pod"
          - patch: |
              # workloads: imagePullSecrets
              apiVersion: v1
              kind: Any
              metadata:
                name: any
              stackgen:
                spec:
                  imagePullSecrets:
                    - name: registry
            target:
              group: "|apps|batch"
              kind: "DaemonSet|Deployment|ReplicaSet|StatefulSet|Job|CronJob|Pod"
          - patch: |
              # workloads: see whether it has tolerations
              [{"op": "copy", "from": "/stackgen/spec/tolerations", "path": "/metadata/annotations/stackgen.tolerations"}]
            target:
              group: "|apps|batch"
              kind: "DaemonSet|Deployment|ReplicaSet|StatefulSet|Job|CronJob|Pod"
          - patch: |
              # workloads: start a list where it has none
              [{"op": "add", "path": "/stackgen/spec/tolerations", "value": []}]
            target:
              annotationSelector: stackgen.tolerations=null
              group: "|apps|batch"
              kind: "DaemonSet|Deployment|ReplicaSet|StatefulSet|Job|CronJob|Pod"
          - patch: |
              # workloads: tolerations
              [{"op": "add", "path": "/stackgen/spec/tolerations/-", "value": {"key": "example.com/pool", "operator": "Exists"}}, {"op": "remove", "path": "/metadata/annotations/stackgen.tolerations"}]
            target:
              group: "|apps|batch"
              kind: "DaemonSet|Deployment|ReplicaSet|StatefulSet|Job|CronJob|Pod"
          - patch: |
              # workloads: start a list of init containers
              apiVersion: v1
              kind: Any
              metadata:
                name: any
              stackgen:
                spec:
                  initContainers: []
            target:
              group: "|apps|batch"
              kind: "DaemonSet|Deployment|ReplicaSet|StatefulSet|Job|CronJob|Pod"
          - patch: |
              # workloads: number the containers; fails on more than 10
              [{"op": "add", "path": "/stackgen/spec/containers/-", "value": {"name": "stackgen.padding"}}, {"op": "add", "path": "/stackgen/spec/containers/-", "value": {"name": "stackgen.padding"}}, {"op": "add", "path": "/stackgen/spec/containers/-", "value": {"name": "stackgen.padding"}}, {"op": "add", "path": "/stackgen/spec/containers/-", "value": {"name": "stackgen.padding"}}, {"op": "add", "path": "/stackgen/spec/containers/-", "value": {"name": "stackgen.padding"}}, {"op": "add", "path": "/stackgen/spec/containers/-", "value": {"name": "stackgen.padding"}}, {"op": "add", "path": "/stackgen/spec/containers/-", "value": {"name": "stackgen.padding"}}, {"op": "add", "path": "/stackgen/spec/containers/-", "value": {"name": "stackgen.padding"}}, {"op": "add", "path": "/stackgen/spec/containers/-", "value": {"name": "stackgen.padding"}}, {"op": "add", "path": "/stackgen/spec/containers/-", "value": {"name": "stackgen.padding"}}, {"op": "add", "path": "/stackgen/spec/containers/-", "value": {"name": "stackgen.padding"}}, {"op": "test", "path": "/stackgen/spec/containers/10/name", "value": "stackgen.padding"}, {"op": "add", "path": "/stackgen/spec/initContainers/-", "value": {"name": "stackgen.padding"}}, {"op": "add", "path": "/stackgen/spec/initContainers/-", "value": {"name": "stackgen.padding"}}, {"op": "add", "path": "/stackgen/spec/initContainers/-", "value": {"name": "stackgen.padding"}}, {"op": "add", "path": "/stackgen/spec/initContainers/-", "value": {"name": "stackgen.padding"}}, {"op": "add", "path": "/stackgen/spec/initContainers/-", "value": {"name": "stackgen.padding"}}, {"op": "add", "path": "/stackgen/spec/initContainers/-", "value": {"name": "stackgen.padding"}}, {"op": "add", "path": "/stackgen/spec/initContainers/-", "value": {"name": "stackgen.padding"}}, {"op": "add", "path": "/stackgen/spec/initContainers/-", "value": {"name": "stackgen.padding"}}, {"op": "add", "path": "/stackgen/spec/initContainers/-", "value": {"name": "stackgen.padding"}}, {"op": "add", "path": "/stackgen/spec/initContainers/-", "value": {"name": "stackgen.padding"}}, {"op": "add", "path": "/stackgen/spec/initContainers/-", "value": {"name": "stackgen.padding"}}, {"op": "test", "path": "/stackgen/spec/initContainers/10/name", "value": "stackgen.padding"}, {"op": "move", "from": "/stackgen/spec/containers/0/name", "path": "/stackgen/names/c0"}, {"op": "add", "path": "/stackgen/spec/containers/0/name", "value": "c0"}, {"op": "move", "from": "/stackgen/spec/containers/1/name", "path": "/stackgen/names/c1"}, {"op": "add", "path": "/stackgen/spec/containers/1/name", "value": "c1"}, {"op": "move", "from": "/stackgen/spec/containers/2/name", "path": "/stackgen/names/c2"}, {"op": "add", "path": "/stackgen/spec/containers/2/name", "value": "c2"}, {"op": "move", "from": "/stackgen/spec/containers/3/name", "path": "/stackgen/names/c3"}, {"op": "add", "path": "/stackgen/spec/containers/3/name", "value": "c3"}, {"op": "move", "from": "/stackgen/spec/containers/4/name", "path": "/stackgen/names/c4"}, {"op": "add", "path": "/stackgen/spec/containers/4/name", "value": "c4"}, {"op": "move", "from": "/stackgen/spec/containers/5/name", "path": "/stackgen/names/c5"}, {"op": "add", "path": "/stackgen/spec/containers/5/name", "value": "c5"}, {"op": "move", "from": "/stackgen/spec/containers/6/name", "path": "/stackgen/names/c6"}, {"op": "add", "path": "/stackgen/spec/containers/6/name", "value": "c6"}, {"op": "move", "from": "/stackgen/spec/containers/7/name", "path": "/stackgen/names/c7"}, {"op": "add", "path": "/stackgen/spec/containers/7/name", "value": "c7"}, {"op": "move", "from": "/stackgen/spec/containers/8/name", "path": "/stackgen/names/c8"}, {"op": "add", "path": "/stackgen/spec/containers/8/name", "value": "c8"}, {"op": "move", "from": "/stackgen/spec/containers/9/name", "path": "/stackgen/names/c9"}, {"op": "add", "path": "/stackgen/spec/containers/9/name", "value": "c9"}, {"op": "move", "from": "/stackgen/spec/initContainers/0/name", "path": "/stackgen/names/i0"}, {"op": "add", "path": "/stackgen/spec/initContainers/0/name", "value": "c0"}, {"op": "move", "from": "/stackgen/spec/initContainers/1/name", "path": "/stackgen/names/i1"}, {"op": "add", "path": "/stackgen/spec/initContainers/1/name", "value": "c1"}, {"op": "move", "from": "/stackgen/spec/initContainers/2/name", "path": "/stackgen/names/i2"}, {"op": "add", "path": "/stackgen/spec/initContainers/2/name", "value": "c2"}, {"op": "move", "from": "/stackgen/spec/initContainers/3/name", "path": "/stackgen/names/i3"}, {"op": "add", "path": "/stackgen/spec/initContainers/3/name", "value": "c3"}, {"op": "move", "from": "/stackgen/spec/initContainers/4/name", "path": "/stackgen/names/i4"}, {"op": "add", "path": "/stackgen/spec/initContainers/4/name", "value": "c4"}, {"op": "move", "from": "/stackgen/spec/initContainers/5/name", "path": "/stackgen/names/i5"}, {"op": "add", "path": "/stackgen/spec/initContainers/5/name", "value": "c5"}, {"op": "move", "from": "/stackgen/spec/initContainers/6/name", "path": "/stackgen/names/i6"}, {"op": "add", "path": "/stackgen/spec/initContainers/6/name", "value": "c6"}, {"op": "move", "from": "/stackgen/spec/initContainers/7/name", "path": "/stackgen/names/i7"}, {"op": "add", "path": "/stackgen/spec/initContainers/7/name", "value": "c7"}, {"op": "move", "from": "/stackgen/spec/initContainers/8/name", "path": "/stackgen/names/i8"}, {"op": "add", "path": "/stackgen/spec/initContainers/8/name", "value": "c8"}, {"op": "move", "from": "/stackgen/spec/initContainers/9/name", "path": "/stackgen/names/i9"}, {"op": "add", "path": "/stackgen/spec/initContainers/9/name", "value": "c9"}]
            target:
              group: "|apps|batch"
              kind: "DaemonSet|Deployment|ReplicaSet|StatefulSet|Job|CronJob|Pod"
          - patch: |
              # workloads: proxy
              apiVersion: v1
              kind: Any
              metadata:
                name: any
              stackgen:
                spec:
                  containers: [{name: c0, env: &env [{"name": "HTTPS_PROXY", "value": "http://proxy.example.com:3128", "valueFrom": null}, {"name": "https_proxy", "value": "http://proxy.example.com:3128", "valueFrom": null}, {"name": "NO_PROXY", "value": "localhost,127.0.0.1,.svc,.cluster.local,$(KUBERNETES_SERVICE_HOST),.example.com", "valueFrom": null}, {"name": "no_proxy", "value": "localhost,127.0.0.1,.svc,.cluster.local,$(KUBERNETES_SERVICE_HOST),.example.com", "valueFrom": null}]}, {name: c1, env: *env}, {name: c2, env: *env}, {name: c3, env: *env}, {name: c4, env: *env}, {name: c5, env: *env}, {name: c6, env: *env}, {name: c7, env: *env}, {name: c8, env: *env}, {name: c9, env: *env}]
                  initContainers: [{name: c0, env: *env}, {name: c1, env: *env}, {name: c2, env: *env}, {name: c3, env: *env}, {name: c4, env: *env}, {name: c5, env: *env}, {name: c6, env: *env}, {name: c7, env: *env}, {name: c8, env: *env}, {name: c9, env: *env}]
            target:
              group: "|apps|batch"
              kind: "DaemonSet|Deployment|ReplicaSet|StatefulSet|Job|CronJob|Pod"
          - patch: |
              # workloads: name the containers again
              [{"op": "move", "from": "/stackgen/names/c0", "path": "/stackgen/spec/containers/0/name"}, {"op": "move", "from": "/stackgen/names/c1", "path": "/stackgen/spec/containers/1/name"}, {"op": "move", "from": "/stackgen/names/c2", "path": "/stackgen/spec/containers/2/name"}, {"op": "move", "from": "/stackgen/names/c3", "path": "/stackgen/spec/containers/3/name"}, {"op": "move", "from": "/stackgen/names/c4", "path": "/stackgen/spec/containers/4/name"}, {"op": "move", "from": "/stackgen/names/c5", "path": "/stackgen/spec/containers/5/name"}, {"op": "move", "from": "/stackgen/names/c6", "path": "/stackgen/spec/containers/6/name"}, {"op": "move", "from": "/stackgen/names/c7", "path": "/stackgen/spec/containers/7/name"}, {"op": "move", "from": "/stackgen/names/c8", "path": "/stackgen/spec/containers/8/name"}, {"op": "move", "from": "/stackgen/names/c9", "path": "/stackgen/spec/containers/9/name"}, {"op": "move", "from": "/stackgen/names/i0", "path": "/stackgen/spec/initContainers/0/name"}, {"op": "move", "from": "/stackgen/names/i1", "path": "/stackgen/spec/initContainers/1/name"}, {"op": "move", "from": "/stackgen/names/i2", "path": "/stackgen/spec/initContainers/2/name"}, {"op": "move", "from": "/stackgen/names/i3", "path": "/stackgen/spec/initContainers/3/name"}, {"op": "move", "from": "/stackgen/names/i4", "path": "/stackgen/spec/initContainers/4/name"}, {"op": "move", "from": "/stackgen/names/i5", "path": "/stackgen/spec/initContainers/5/name"}, {"op": "move", "from": "/stackgen/names/i6", "path": "/stackgen/spec/initContainers/6/name"}, {"op": "move", "from": "/stackgen/names/i7", "path": "/stackgen/spec/initContainers/7/name"}, {"op": "move", "from": "/stackgen/names/i8", "path": "/stackgen/spec/initContainers/8/name"}, {"op": "move", "from": "/stackgen/names/i9", "path": "/stackgen/spec/initContainers/9/name"}]
            target:
              group: "|apps|batch"
              kind: "DaemonSet|Deployment|ReplicaSet|StatefulSet|Job|CronJob|Pod"
          - patch: |
              # workloads: drop the padding
              apiVersion: v1
              kind: Any
              metadata:
                name: any
              stackgen:
                spec:
                  containers:
                    - "$patch": delete
                      name: stackgen.padding
                  initContainers:
                    - "$patch": delete
                      name: stackgen.padding
            target:
              group: "|apps|batch"
              kind: "DaemonSet|Deployment|ReplicaSet|StatefulSet|Job|CronJob|Pod"
          - patch: |
              # workloads: put the pod spec back
              [{"op": "move", "from": "/stackgen/spec", "path": "/spec/template/spec"}, {"op": "remove", "path": "/stackgen"}]
            target:
              group: "|apps|batch"
              kind: "DaemonSet|Deployment|ReplicaSet|StatefulSet|Job"
          - patch: |
              # workloads: put the pod spec back
              [{"op": "move", "from": "/stackgen/spec", "path": "/spec/jobTemplate/spec/template/spec"}, {"op": "remove", "path": "/stackgen"}]
            target:
              group: "|apps|batch"
              kind: CronJob
          - patch: |
              # workloads: put the pod spec back
              [{"op": "move", "from": "/stackgen/spec", "path": "/spec"}, {"op": "remove", "path": "/stackgen"}]
            target:
              group: "|apps|batch"
              kind: Pod
  releaseName: placed
  timeout: 7m
  upgrade:
    crds: CreateReplace
    remediation:
      retries: 2
      strategy: rollback
