name: the agent waits for nothing, and reports under the cluster's name
cluster:
  name: shop
  vars: {agentImage: "registry.example.com/stackgen:1"}
expect:
  - addons | list == ['stackgen-agent']
  - addons.stackgen-agent.waitsFor == []
  - "'--name=shop' in manifest('Deployment', 'stackgen-agent').spec.template.spec.containers[0].args"
---
name: the agent only reads, and never Secrets
cluster:
  vars: {agentImage: "registry.example.com/stackgen:1"}
expect:
  - manifest('ClusterRole', 'stackgen-agent').rules | sum('verbs', []) | reject('in', ['get', 'list', 'watch']) | list == []
  - manifest('ClusterRole', 'stackgen-agent').rules | sum('resources', []) | select('in', ['secrets', '*']) | list == []
---
name: a password in the address of the reports is refused
cluster:
  vars:
    agentImage: registry.example.com/stackgen:1
    agentPushUrl: https://agent:password@git.example.com/reports.git
fails: agentPushUrl
