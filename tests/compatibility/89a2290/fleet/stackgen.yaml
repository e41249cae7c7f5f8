apiVersion: stackgen/v1
repository: {url: 'ssh://git@git.example.com/acme/fleet.git', secretRef: fleet-key}
flux: {version: '2.9', decryptionSecret: sops-age}
defaults:
  helmRelease:
    spec: {timeout: 7m}
vars: {domain: example.com}
allowRemoval:
  - {target: dev/overlay, reason: Spent and not used}
catalogs:
  provider: {url: 'http://127.0.0.1:33935/catalog.git'}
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
