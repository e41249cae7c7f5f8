description: What reaches the clusters through channels
kubernetes: '>=1.31'
vars: {replicas: 1}
varsSchema:
  properties:
    replicas: {type: integer}
addons:
  web:
    namespace: web
    chart: {url: 'oci://127.0.0.1:25135/charts/app', version: ^1.0}
    values:
      edition: bad
      host: ${{ cluster.name }}.${{ vars.domain }}
      replicas: ${{ vars.replicas }}
