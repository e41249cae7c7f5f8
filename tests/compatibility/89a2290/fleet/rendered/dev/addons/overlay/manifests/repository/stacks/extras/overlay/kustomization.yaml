resources:
- ../../../shared/base
namePrefix: my-
patches:
- path: patch.yaml
