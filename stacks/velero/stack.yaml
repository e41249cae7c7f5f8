description: Velero, with a daily backup of the cluster to a bucket on AWS, Google Cloud or Azure.
kubernetes: ">=1.33 <1.37"
vars:
  veleroPrefix: ${{ cluster.name }}
  veleroConfig: {}
  veleroSnapshots: true
  veleroIdentity: {}
  veleroSecret: ""
  veleroSchedule: "0 2 * * *"
  veleroKeepDays: 30
varsSchema:
  required: [veleroProvider, veleroBucket]
  properties:
    veleroProvider:
      description: One of aws (any S3 store), gcp and azure. The first and last need veleroConfig too.
      enum: [aws, gcp, azure]
    veleroBucket:
      description: The bucket, or on Azure the container.
      type: string
      pattern: "^[a-z0-9][a-z0-9._-]+$"
    veleroPrefix:
      description: The cluster's folder in the bucket. Each cluster needs its own.
      type: string
    veleroConfig:
      description: The plugin's settings for the bucket. For aws a region; for azure a resourceGroup and a storageAccount.
      type: object
      additionalProperties: {type: [string, boolean]}
    veleroSnapshots:
      description: Whether it also takes snapshots of the cloud's volumes.
      type: boolean
    veleroIdentity:
      description: The annotations that give its ServiceAccount a cloud identity.
      type: object
      additionalProperties: {type: string}
    veleroSecret:
      description: A Secret in velero, whose key cloud holds the plugin's credentials.
      type: string
    veleroSchedule:
      description: When to back up, as for cron.
      type: string
      pattern: '^(@.+|(CRON_TZ=\S+ )?(\S+ ){4}\S+)$'
    veleroKeepDays: {type: integer, minimum: 1}
  allOf:
    - if: {required: [veleroProvider], properties: {veleroProvider: {const: aws}}}
      then: {properties: {veleroConfig: {required: [region]}}}
    - if: {required: [veleroProvider], properties: {veleroProvider: {const: azure}}}
      then: {properties: {veleroConfig: {required: [resourceGroup, storageAccount]}}}

addons:
  velero:
    dependsOn: [cni, dns]
    after: [prometheus-crds, secret-store]
    protect: true
    permissions: [read and write its bucket, make and delete snapshots of volumes]
    chart: {url: "https://vmware-tanzu.github.io/helm-charts", name: velero, version: 12.1.0}
    valuesFiles: [provider.yaml.j2]
    values:
      upgradeCRDs: false  # Flux does
      credentials:
        useSecret: ${{ vars.veleroSecret != '' }}
        existingSecret: ${{ vars.veleroSecret }}
      serviceAccount:
        server:
          name: velero
          annotations: ${{ vars.veleroIdentity }}
      snapshotsEnabled: ${{ vars.veleroSnapshots }}
      schedules:
        cluster:
          schedule: ${{ vars.veleroSchedule }}
          template:
            ttl: ${{ vars.veleroKeepDays * 24 }}h
            snapshotVolumes: ${{ vars.veleroSnapshots }}
      metrics:
        serviceMonitor:
          enabled: ${{ has('prometheus-crds') }}
