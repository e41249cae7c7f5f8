apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: shop, namespace: flux-system}
spec:
  interval: 30m
  path: ./shop/base
  prune: true
  wait: true
  sourceRef: {kind: GitRepository, name: flux-system}
  dependsOn:
    - name: base
  targetNamespace: shop
  components: [../../components/budget]
  decryption:
    provider: sops
    secretRef: {name: age-key}
  postBuild:
    substitute: {APP: shop}
    substituteFrom:
      - {kind: ConfigMap, name: settings}
