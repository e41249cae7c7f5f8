description: External Secrets, which copies secrets from Vault or a cloud's store into the cluster.
kubernetes: ">=1.33 <1.37"
vars:
  secretStores: {}
  secretsIdentity: {}
  replicas: 1
varsSchema:
  properties:
    secretStores:
      description: By name, the spec of each ClusterSecretStore.
      type: object
      propertyNames: {pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"}
      additionalProperties:
        type: object
        required: [provider]
        properties:
          provider: {type: object, minProperties: 1, maxProperties: 1}
    secretsIdentity:
      description: The annotations that give its ServiceAccount a cloud identity.
      type: object
      additionalProperties: {type: string}
    replicas: {type: integer, minimum: 1}

addons:
  # Deleting its CRDs would delete every ExternalSecret, and the Secrets that those own.
  external-secrets:
    dependsOn: [cni, dns]
    after: [prometheus-crds]
    protect: true
    permissions: [read the secrets of its stores]
    chart: {url: "oci://ghcr.io/external-secrets/charts/external-secrets", version: 2.9.0}
    maxMinorStep: 1  # as its upgrade guide asks
    values:
      crds:
        annotations: {helm.sh/resource-policy: keep}
      replicaCount: ${{ vars.replicas }}
      leaderElect: true
      webhook:
        replicaCount: ${{ vars.replicas }}
      serviceAccount:
        annotations: ${{ vars.secretsIdentity }}
      podLabels: "${{ {'azure.workload.identity/use': 'true'} if 'azure.workload.identity/client-id' in vars.secretsIdentity else {} }}"
      serviceMonitor:
        enabled: ${{ has('prometheus-crds') }}

  secret-stores:
    when: vars.secretStores | length > 0
    provides: [secret-store]
    dependsOn: [external-secrets >=1]
    manifests: [stores.yaml.j2]
    flux:
      kustomization:
        spec:
          # By default, a store that has no status yet counts as healthy.
          healthCheckExprs:
            - apiVersion: external-secrets.io/v1
              kind: ClusterSecretStore
              current: status.conditions.exists(c, c.type == 'Ready' && c.status == 'True')
