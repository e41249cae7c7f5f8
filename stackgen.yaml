apiVersion: stackgen/v1
repository:
  url: https://git.example.com/acme/fleet.git
  branch: main
  secretRef: flux-system
flux:
  version: "2.9"
vars:
  domain: ${{ cluster.name }}.acme.example
