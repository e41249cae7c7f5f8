name: a store waits for the operator
cluster:
  provides: [cni, dns]
  vars:
    replicas: 2
    secretStores:
      aws: {provider: {aws: {service: SecretsManager, region: eu-west-1}}}
expect:
  - manifest('ClusterSecretStore', 'aws').spec.provider.aws.region == 'eu-west-1'
  - addons.secret-stores.waitsFor == ['external-secrets']
  - object('Deployment', 'external-secrets-webhook').spec.replicas == 2
  - object('CustomResourceDefinition', 'externalsecrets.external-secrets.io').metadata.annotations['helm.sh/resource-policy'] == 'keep'
---
name: without stores, there is only the operator
cluster:
  provides: [cni, dns]
expect:
  - addons | list == ['external-secrets']
---
name: a store needs a provider
cluster:
  provides: [cni, dns]
  vars: {secretStores: {aws: {aws: {region: eu-west-1}}}}
fails: provider
