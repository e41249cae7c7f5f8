description: Flux itself, from its own release, so that it is upgraded in waves like anything else.
kubernetes: ">=1.33 <1.37"
vars:
  fluxExtras: []
  fluxConcurrency: 4
varsSchema:
  properties:
    fluxExtras:
      description: The controllers to run beside the usual four, as for flux install --components-extra.
      type: array
      items: {enum: [image-reflector-controller, image-automation-controller, source-watcher]}
    fluxConcurrency:
      description: How many Kustomizations, and how many HelmReleases, are reconciled at once.
      type: integer
      minimum: 1

addons:
  flux:
    protect: true
    source: {url: "oci://ghcr.io/fluxcd/flux-manifests", tag: v2.9.4}
    patches:
      - target: {kind: Deployment, name: (kustomize|helm)-controller}
        patch:
          - op: add
            path: /spec/template/spec/containers/0/args/-
            value: --concurrent=${{ vars.fluxConcurrency }}
      # The release has every controller.
      - target:
          kind: Deployment
          name: ${{ ['image-reflector-controller', 'image-automation-controller', 'source-watcher'] | reject('in', vars.fluxExtras) | join('|') or 'none' }}
        patch: {$patch: delete, apiVersion: apps/v1, kind: Deployment, metadata: {name: any}}
    flux:
      sourceKustomization:
        spec:
          deletionPolicy: Orphan  # deleting Flux's CRDs would delete all that it runs
