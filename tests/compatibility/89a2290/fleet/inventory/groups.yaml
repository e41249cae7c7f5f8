kind: Group
name: all
stacks:
  platform: {channel: stable}
---
kind: Group
name: prod
selector: ring=prod
priority: 10
vars: {replicas: 3}
