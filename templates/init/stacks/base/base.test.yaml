# `stackgen test` runs these, and so does `stackgen release`.
name: a cluster's replicas reach the chart
cluster:
  vars: {replicas: 3}
expect:
  - addons.podinfo.values.replicaCount == 3
---
name: hello comes after podinfo, and has the cluster's address
cluster:
  vars: {domain: shop.example.com}
expect:
  - addons.hello.waitsFor == ['podinfo']
  - manifest('ConfigMap', 'hello').data.url == 'https://hello.shop.example.com'
