name: the usual four controllers, which outlive the addon
cluster:
  vars: {fluxConcurrency: 10}
expect:
  - manifest('Kustomization', 'flux-source').spec.deletionPolicy == 'Orphan'
  - objects | selectattr('kind', 'eq', 'Deployment') | map(attribute='metadata.name') | sort == ['helm-controller', 'kustomize-controller', 'notification-controller', 'source-controller']
  - "'--concurrent=10' in object('Deployment', 'helm-controller').spec.template.spec.containers[0].args"
---
name: with image automation
cluster:
  vars: {fluxExtras: [image-reflector-controller, image-automation-controller]}
expect:
  - manifest('Kustomization', 'flux-source').spec.patches[1].target.name == 'source-watcher'
  - objects | selectattr('kind', 'eq', 'Deployment') | list | length == 6
---
name: an unknown controller is refused
cluster:
  vars: {fluxExtras: [image-controller]}
fails: fluxExtras
