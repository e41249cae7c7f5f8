resources:
  - flux-system
  - ../../layers
  - sandbox.yaml
patches:
  - target: {kind: Kustomization, name: shop}
    patch: |
      - {op: replace, path: /spec/path, value: ./shop/staging}
      - {op: add, path: /spec/postBuild/substitute/REGION, value: staging}
