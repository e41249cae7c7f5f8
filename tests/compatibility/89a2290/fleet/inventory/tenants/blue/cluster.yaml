kind: Cluster
name: blue-1
labels: {ring: prod}
vars: {domain: blue.example.com}
addons:
  web:
    values: {replicas: 2}
