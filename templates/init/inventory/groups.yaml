# yaml-language-server: $schema=../schemas/inventory.json
kind: Group
name: all
stacks: [base]
---
kind: Group
name: prod
selector: env=prod
priority: 10
vars:
  replicas: 2
