description: Steps the fleet's rollouts every few seconds, with alerts for one that has halted or stalled.
kubernetes: ">=1.33 <1.37"
vars:
  runnerBranch: main
  runnerPath: .
  runnerGitSecret: stackgen-runner-git
  runnerReports: []
  runnerKubeconfigSecret: ""
  runnerEnvSecret: ""
  runnerInterval: 15s
  runnerStalledAfterHours: 24
varsSchema:
  required: [runnerImage, runnerUrl]
  anyOf:
    - properties: {runnerReports: {minItems: 1}}
    - properties: {runnerKubeconfigSecret: {minLength: 1}}
  properties:
    runnerImage:
      description: An image built from stackgen's Dockerfile, with its tag or digest.
      type: string
      minLength: 1
    runnerUrl:
      description: The fleet's repository, with no password in its URL.
      type: string
      minLength: 1
      not: {pattern: "://[^/]*:[^/]*@|^https?://[^/]*@"}
    runnerBranch:
      description: The branch that has the inputs.
      type: string
      minLength: 1
    runnerPath:
      description: The folder of stackgen.yaml in that repository.
      type: string
    runnerGitSecret:
      description: A Secret that may push, with `identity` and `known_hosts`, or `username` and `password`.
      type: string
      minLength: 1
    runnerReports:
      description: Where verdicts come from, as for `--reports`; or else give `runnerKubeconfigSecret`.
      type: array
      items: {type: string, not: {pattern: "://[^/]*:[^/]*@"}}
    runnerKubeconfigSecret:
      description: A Secret whose `value` is a kubeconfig that may read the clusters.
      type: string
    runnerEnvSecret:
      description: A Secret with the variables that checks and notifications name; empty for none.
      type: string
    runnerInterval:
      description: The time between steps.
      type: string
      pattern: "^[0-9]+[smh]$"
    runnerStalledAfterHours:
      description: How long a commit may take to cross the fleet before that raises an alert.
      type: number
      exclusiveMinimum: 0

addons:
  stackgen-runner:
    namespace: stackgen-runner
    namespaceMetadata:
      labels: {pod-security.kubernetes.io/enforce: restricted}
    manifests: [runner.yaml.j2]

  stackgen-runner-monitoring:
    namespace: stackgen-runner
    when: has('prometheus-crds')
    dependsOn: [prometheus-crds]
    manifests: [monitoring.yaml.j2]
