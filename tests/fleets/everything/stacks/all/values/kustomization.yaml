configMapGenerator:
  - name: settings
    files: [values.yaml]
