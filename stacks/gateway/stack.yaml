description: The Gateway API, Envoy Gateway, and one Gateway that every namespace may use.
kubernetes: ">=1.33 <1.37"
vars:
  gatewayHosts: []
  gatewayIssuer: letsencrypt-staging
  replicas: 1
varsSchema:
  properties:
    gatewayHosts:
      description: Host names to serve over HTTPS. Each gets a listener and a certificate.
      type: array
      uniqueItems: true
      maxItems: 16
      items: {type: string, pattern: '^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)+$'}
    gatewayIssuer: {type: string, minLength: 1}
    replicas: {type: integer, minimum: 1}

addons:
  gateway-api:
    protect: true
    source: {url: "https://github.com/kubernetes-sigs/gateway-api", tag: v1.6.1, path: config/crd}

  # The chart installs its own CRDs only together with the experimental Gateway API, which would
  # fight the addon above. Keep this tag equal to the chart's version.
  envoy-gateway-crds:
    protect: true
    source:
      url: https://github.com/envoyproxy/gateway
      tag: v1.9.0
      path: charts/gateway-helm/charts/crds/crds/generated
    flux:
      source:
        spec: {timeout: 3m}  # a large repository

  envoy-gateway:
    namespace: envoy-gateway-system
    dependsOn: [cni, dns, gateway-api, envoy-gateway-crds]
    chart: {url: "oci://docker.io/envoyproxy/gateway-helm", version: v1.9.0}
    values:
      crds: {enabled: false}
      deployment:
        replicas: ${{ vars.replicas }}

  gateway:
    dependsOn: [envoy-gateway, load-balancer]
    protect: true  # deleting the Gateway gives up its address
    manifests: [gateway.yaml.j2]
    flux:
      kustomization:
        spec:
          # A Gateway has no Ready condition, so by default it is healthy without an address.
          healthCheckExprs:
            - apiVersion: gateway.networking.k8s.io/v1
              kind: Gateway
              current: >-
                status.conditions.exists(c, c.type == 'Programmed' && c.status == 'True'
                && c.observedGeneration == metadata.generation)
