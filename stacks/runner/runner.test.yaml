name: with reports, it follows the rollouts and holds no kubeconfig
cluster:
  vars:
    runnerImage: registry.example.com/stackgen:1
    runnerUrl: ssh://git@git.example.com/fleet.git
    runnerReports: ["https://git.example.com/reports.git"]
expect:
  - "'--reports=https://git.example.com/reports.git' in manifest('Deployment', 'stackgen-runner').spec.template.spec.containers[0].args"
  - manifest('Deployment', 'stackgen-runner').spec.template.spec.volumes | map(attribute='name') | list == ['tmp', 'git']
  - manifest('Deployment', 'stackgen-runner').spec.replicas == 1
---
name: with Prometheus, a stall raises an alert after the cluster's own time
cluster:
  provides: [prometheus-crds]
  vars:
    runnerImage: registry.example.com/stackgen:1
    runnerUrl: ssh://git@git.example.com/fleet.git
    runnerKubeconfigSecret: readers
    runnerStalledAfterHours: 2
expect:
  - manifest('PrometheusRule', 'stackgen-runner').spec.groups[0].rules | selectattr('alert', 'eq', 'StackgenReleaseStalled') | map(attribute='for') | list == ['120m']
---
name: a password in the repository's address is refused
cluster:
  vars:
    runnerImage: registry.example.com/stackgen:1
    runnerUrl: https://runner:password@git.example.com/fleet.git
    runnerKubeconfigSecret: readers
fails: runnerUrl
