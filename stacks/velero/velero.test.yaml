name: each cluster backs up into a folder of its own
cluster:
  name: shop
  provides: [cni, dns]
  vars: {veleroProvider: aws, veleroBucket: backups, veleroConfig: {region: eu-west-1}, veleroKeepDays: 7}
expect:
  - not addons.velero.values.credentials.useSecret
  - object('BackupStorageLocation', 'default').spec.objectStorage.prefix == 'shop'
  - object('VolumeSnapshotLocation', 'default').spec.config.region == 'eu-west-1'
  - object('Schedule', 'velero-cluster').spec.template.ttl == '168h'
---
name: Azure has its own plugin, and here a Secret
cluster:
  provides: [cni, dns]
  vars:
    veleroProvider: azure
    veleroBucket: backups
    veleroConfig: {resourceGroup: backups, storageAccount: acme}
    veleroSecret: azure
expect:
  - "'plugin-for-microsoft-azure' in addons.velero.values.initContainers[0].image"
  - object('Deployment', 'velero').spec.template.spec.volumes[0].secret.secretName == 'azure'
---
name: on Google Cloud, and without snapshots
cluster:
  provides: [cni, dns]
  vars: {veleroProvider: gcp, veleroBucket: backups, veleroSnapshots: false}
expect:
  - not addons.velero.values.schedules.cluster.template.snapshotVolumes
  - objects | selectattr('kind', 'eq', 'VolumeSnapshotLocation') | list == []
---
name: AWS needs a region
cluster:
  provides: [cni, dns]
  vars: {veleroProvider: aws, veleroBucket: backups}
fails: region
