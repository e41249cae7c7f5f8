resources:
  - flux-system
  - ../../layers
patches:
  - target: {kind: Kustomization, name: shop}
    patch: |
      - {op: replace, path: /spec/path, value: ./shop/prod}
      - {op: add, path: /spec/postBuild/substitute/REGION, value: prod-us}
