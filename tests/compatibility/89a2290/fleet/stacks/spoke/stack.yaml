addons:
  settings:
    namespace: web
    dependsOn: [web]
    manifests: [../../shared/base/settings.yaml]
  from-oci:
    source: {url: 'oci://127.0.0.1:25135/manifests', tag: v1}
