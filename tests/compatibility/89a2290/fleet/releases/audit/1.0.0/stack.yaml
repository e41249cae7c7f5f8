addons:
  audit: {namespace: audit, manifests: [rules.yaml]}
