apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: gateway, namespace: flux-system}
spec:
  interval: 30m
  path: ./infra/gateway
  prune: true
  wait: true
  sourceRef: {kind: GitRepository, name: flux-system}
  targetNamespace: edge
  dependsOn:
    - name: observability
  components: [../../components/budget]
  postBuild:
    substitute: {APP: gateway}
