name: each host gets a listener and a redirect
cluster:
  provides: [cni, dns, load-balancer, cert-manager]
  vars: {gatewayHosts: [a.example.com, b.example.com], gatewayIssuer: mine}
expect:
  - manifest('Gateway', 'public').spec.listeners | selectattr('protocol', 'eq', 'HTTPS') | map(attribute='hostname') | list == ['a.example.com', 'b.example.com']
  - manifest('Gateway', 'public').metadata.annotations['cert-manager.io/cluster-issuer'] == 'mine'
  - manifest('HTTPRoute', 'https-redirect').spec.hostnames == ['a.example.com', 'b.example.com']
---
name: the CRDs come first, and from the chart's version
cluster:
  provides: [cni, dns, load-balancer]
expect:
  - addons.envoy-gateway.waitsFor == ['envoy-gateway-crds', 'gateway-api']
  - addons.envoy-gateway.version == addons.envoy-gateway-crds.version
  - not addons.envoy-gateway.values.crds.enabled
---
name: a wildcard is refused, since HTTP-01 can't prove it
cluster:
  provides: [cni, dns, load-balancer]
  vars: {gatewayHosts: ["*.example.com"]}
fails: gatewayHosts
