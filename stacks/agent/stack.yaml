description: The read-only agent that says whether a cluster runs what git says, with alerts and a dashboard.
kubernetes: ">=1.33 <1.37"
vars:
  agentRoot: flux-system/stackgen
  agentPushUrl: ""
  agentPushSecret: ""
varsSchema:
  required: [agentImage]
  properties:
    agentImage:
      description: An image built from stackgen's Dockerfile, with its tag or digest.
      type: string
      minLength: 1
    agentRoot:
      description: The root Kustomization, as NAMESPACE/NAME.
      type: string
      pattern: "^[^/]+/[^/]+$"
    agentPushUrl:
      description: A git repo for reports, with no password in its URL; empty for none.
      type: string
      not: {pattern: "://[^/]*:[^/]*@|^https?://[^/]*@"}
    agentPushSecret:
      description: A Secret beside the agent, with `identity` and `known_hosts`, or `username` and `password`.
      type: string

addons:
  # It waits for nothing, so that it can report on whatever else fails.
  stackgen-agent:
    namespace: stackgen
    namespaceMetadata:
      labels: {pod-security.kubernetes.io/enforce: restricted}
    manifests: [rbac.yaml.j2, agent.yaml.j2]

  stackgen-monitoring:
    namespace: stackgen
    when: has('prometheus-crds')
    dependsOn: [prometheus-crds]
    manifests: [monitoring]
