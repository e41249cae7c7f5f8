resources: [../base]
patches:
  - target: {kind: HelmRelease}
    patch: |
      - {op: replace, path: /spec/values/replicas, value: 6}
      - {op: add, path: /spec/values/backups, value: true}
