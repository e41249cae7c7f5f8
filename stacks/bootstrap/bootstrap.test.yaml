name: a bare cluster gets a network, then Flux, then its own folder to follow
cluster:
  hub: mgmt
  vars: {syncCluster: lab, syncUrl: "https://git.example.com/fleet.git", syncPath: rendered}
expect:
  - addons.flux-sync.waitsFor == ['bootstrap-cni', 'flux']
  - manifest('Kustomization', 'stackgen').spec.path == './rendered/lab/root'
---
name: a cluster that has a network keeps it
cluster:
  hub: mgmt
  provides: [cni]
expect:
  - addons | list == ['flux']
---
name: a cluster to follow needs a repository
cluster:
  hub: mgmt
  vars: {syncCluster: lab}
fails: syncUrl
