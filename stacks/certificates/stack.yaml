description: cert-manager, with a self-signed issuer and Let's Encrypt.
kubernetes: ">=1.33 <1.37"
vars:
  acmeEmail: ""
  replicas: 1
varsSchema:
  properties:
    acmeEmail:
      description: The contact on the Let's Encrypt accounts; empty for none.
      type: string
      pattern: '^([^@ ]+@[^@ ]+)?$'
    replicas: {type: integer, minimum: 1}

addons:
  cert-manager:
    dependsOn: [cni, dns]
    after: [gateway-api, prometheus-crds]  # it looks for the Gateway API only at start
    protect: true
    chart: {url: "oci://quay.io/jetstack/charts/cert-manager", version: v1.21.1}
    maxMinorStep: 1  # as its upgrade guide asks
    values:
      crds: {enabled: true, keep: true}
      replicaCount: ${{ vars.replicas }}
      webhook:
        replicaCount: ${{ vars.replicas }}
      config:
        gatewayAPI:
          enabled: ${{ has('gateway-api') }}
      prometheus:
        servicemonitor:
          enabled: ${{ has('prometheus-crds') }}

  issuers:
    dependsOn: [cert-manager]
    manifests:
      - self-signed.yaml
      - path: letsencrypt.yaml.j2
        when: has('gateway')
    flux:
      kustomization:
        spec:
          # By default, an issuer that has no status yet counts as healthy.
          healthCheckExprs:
            - apiVersion: cert-manager.io/v1
              kind: ClusterIssuer
              current: >-
                status.conditions.exists(c, c.type == 'Ready' && c.status == 'True'
                && c.observedGeneration == metadata.generation)
