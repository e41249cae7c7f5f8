name: alone, there is only the self-signed issuer
cluster:
  provides: [cni, dns]
  vars: {replicas: 2}
expect:
  - addons.issuers.manifests | length == 1
  - not addons.cert-manager.values.config.gatewayAPI.enabled
  - addons.cert-manager.values.webhook.replicaCount == 2
  - object('Deployment', 'cert-manager-webhook').spec.replicas == 2
---
name: with a Gateway, there is Let's Encrypt
cluster:
  provides: [cni, dns, gateway, gateway-api]
  vars: {acmeEmail: ops@example.com}
expect:
  - addons.cert-manager.values.config.gatewayAPI.enabled
  - manifest('ClusterIssuer', 'letsencrypt-production').spec.acme.email == 'ops@example.com'
---
name: it needs a network
cluster:
  provides: [dns]
fails: cni
