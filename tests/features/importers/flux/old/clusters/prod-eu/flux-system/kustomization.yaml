resources: [gotk-components.yaml, gotk-sync.yaml]
