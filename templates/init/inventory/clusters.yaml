# yaml-language-server: $schema=../schemas/inventory.json
kind: Cluster
name: dev
labels:
  env: dev
kubernetes: "1.34"
