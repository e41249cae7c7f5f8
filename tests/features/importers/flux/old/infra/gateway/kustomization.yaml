resources: [release.yaml]
configurations: [names.yaml]
configMapGenerator:
  - name: proxy-values
    files: [values.yaml]
