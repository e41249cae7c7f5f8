# Written by stackgen. Change the inputs, not this file.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - install-3d33baf0127c/install.yaml
transformers:
  - |
    apiVersion: builtin
    kind: NamespaceTransformer
    metadata:
      name: default-namespace
      namespace: tools
    setRoleBindingSubjects: allServiceAccounts
    unsetOnly: true
