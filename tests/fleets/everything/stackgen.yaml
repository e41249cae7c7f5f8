# Every addon key, for the snapshot and for the real API server and kustomize.
apiVersion: stackgen/v1
repository:
  url: ssh://git@git.example.com/acme/fleet.git
  branch: live
  secretRef: fleet-key
  path: deploy/clusters
flux:
  version: "2.9"
  decryptionSecret: sops-age
  root:
    source:
      spec: {interval: 2m}
defaults:
  helmRelease:
    spec:
      driftDetection: {mode: warn}
  source:
    spec:
      insecure: true  # a GitRepository has no such field
