resources: [scrape.yaml, alerts.yaml]
configMapGenerator:
  - name: stackgen-dashboard
    files: [stackgen.json]
    options:
      disableNameSuffixHash: true
      labels: {grafana_dashboard: "1"}
