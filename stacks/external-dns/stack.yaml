description: external-dns, which keeps DNS records for Services, Ingresses and HTTPRoutes.
kubernetes: ">=1.33 <1.37"
vars:
  externalDnsOwner: ${{ cluster.name }}
  externalDnsPolicy: upsert-only
  externalDnsIdentity: {}
varsSchema:
  required: [externalDnsProvider, externalDnsDomains]
  properties:
    externalDnsProvider:
      description: The chart's name for the DNS service, such as aws, google, azure or cloudflare.
      type: string
      minLength: 1
    externalDnsDomains:
      description: The domains that it may write to.
      type: array
      minItems: 1
      items: {type: string, pattern: '^\.?[a-z0-9][a-z0-9.-]*$'}
    externalDnsOwner:
      description: Marks this cluster's records. Each cluster needs its own, and keeps it.
      type: string
      minLength: 1
    externalDnsPolicy:
      description: With sync, it also deletes the records that it made.
      enum: [create-only, upsert-only, sync]
    externalDnsIdentity:
      description: The annotations that give its ServiceAccount a cloud identity.
      type: object
      additionalProperties: {type: string}
    externalDnsSecret:
      description: A Secret in external-dns. For azure it holds azure.json, and for cloudflare a token.
      type: string
      minLength: 1
  if:
    required: [externalDnsProvider]
    properties:
      externalDnsProvider: {enum: [azure, azure-private-dns, cloudflare]}
  then:
    required: [externalDnsSecret]

addons:
  external-dns:
    dependsOn: [cni, dns]
    after: [gateway-api, prometheus-crds, secret-store]
    permissions: [change the records of its DNS zones]
    chart: {url: "https://kubernetes-sigs.github.io/external-dns", name: external-dns, version: 1.21.1}
    valuesFiles: [credentials.yaml.j2]
    values:
      provider:
        name: ${{ vars.externalDnsProvider }}
      domainFilters: ${{ vars.externalDnsDomains }}
      txtOwnerId: ${{ vars.externalDnsOwner }}
      policy: ${{ vars.externalDnsPolicy }}
      sources: ${{ ['service', 'ingress'] + (['gateway-httproute'] if has('gateway-api') else []) }}
      serviceMonitor:
        enabled: ${{ has('prometheus-crds') }}
