resources: [release.yaml, worker.yaml, database.sops.yaml]
