name: on AWS it has a role, and marks its records with the cluster's name
cluster:
  name: shop
  provides: [cni, dns]
  vars:
    externalDnsProvider: aws
    externalDnsDomains: [shop.example.com]
    externalDnsIdentity: {eks.amazonaws.com/role-arn: "arn:aws:iam::111122223333:role/dns"}
expect:
  - addons.external-dns.values.sources == ['service', 'ingress']
  - "'--txt-owner-id=shop' in object('Deployment', 'external-dns').spec.template.spec.containers[0].args"
  - "'--domain-filter=shop.example.com' in object('Deployment', 'external-dns').spec.template.spec.containers[0].args"
  - "'eks.amazonaws.com/role-arn' in object('ServiceAccount', 'external-dns').metadata.annotations"
---
name: on Azure it reads azure.json, and with the Gateway API it follows routes
cluster:
  provides: [cni, dns, gateway-api]
  vars:
    externalDnsProvider: azure
    externalDnsDomains: [example.com]
    externalDnsSecret: azure-dns
    externalDnsIdentity: {azure.workload.identity/client-id: an-id}
expect:
  - "'gateway-httproute' in addons.external-dns.values.sources"
  - object('Deployment', 'external-dns').spec.template.spec.volumes[0].secret.secretName == 'azure-dns'
  - object('Deployment', 'external-dns').spec.template.metadata.labels['azure.workload.identity/use'] == 'true'
---
name: Cloudflare needs a token
cluster:
  provides: [cni, dns]
  vars: {externalDnsProvider: cloudflare, externalDnsDomains: [example.com]}
fails: externalDnsSecret
---
name: it is never given every zone
cluster:
  provides: [cni, dns]
  vars: {externalDnsProvider: aws, externalDnsDomains: []}
fails: externalDnsDomains
