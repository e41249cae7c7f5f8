name: metrics carry the cluster's name, and nothing absent is scraped
cluster:
  name: shop
  provides: [cni, dns]
expect:
  - addons.monitoring.values.prometheus.prometheusSpec.externalLabels.cluster == 'shop'
  - not addons.monitoring.values.kubeProxy.enabled
  - not addons.monitoring.values.coreDns.enabled
  - "'prometheus-crds' in addons.monitoring.waitsFor"
---
name: the dashboard is no administrator, and is served only over HTTPS
cluster:
  provides: [cni, dns, gateway]
  vars: {dashboardHost: dashboard.example.com}
expect:
  - not addons.headlamp.values.clusterRoleBinding.create
  - manifest('HTTPRoute', 'headlamp').spec.parentRefs[0].sectionName == 'dashboard.example.com'
  - objects | selectattr('kind', 'eq', 'ClusterRoleBinding') | selectattr('roleRef.name', 'eq', 'cluster-admin') | list == []
---
name: a host for the dashboard needs a Gateway
cluster:
  provides: [cni, dns]
  vars: {dashboardHost: dashboard.example.com}
fails: gateway
