# Written by stackgen. Change the inputs, not this file.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - token.sops.yaml
transformers:
  - |
    apiVersion: builtin
    kind: NamespaceTransformer
    metadata:
      name: default-namespace
      namespace: local
    setRoleBindingSubjects: allServiceAccounts
    unsetOnly: true
