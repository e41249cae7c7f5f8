resources: [../base]
images:
  - {name: registry.example.com/worker, newTag: 5.1.0-rc.1}
