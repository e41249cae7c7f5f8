description: Kyverno, with policies for the baseline Pod Security Standard.
kubernetes: ">=1.33 <1.37"
vars:
  kyvernoAction: Audit
  kyvernoStandard: baseline
  kyvernoExempt: []
  replicas: 1
varsSchema:
  properties:
    kyvernoAction:
      description: Audit reports a pod that breaks a policy, and Enforce refuses it.
      enum: [Audit, Enforce]
    kyvernoStandard:
      description: The Pod Security Standard to hold pods to.
      enum: [baseline, restricted]
    kyvernoExempt:
      description: Namespaces that the policies leave alone, beside kube-system and flux-system.
      type: array
      items: {type: string, pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"}
    replicas: {type: integer, minimum: 1}

addons:
  # Deleting its CRDs would delete every policy.
  kyverno:
    dependsOn: [cni, dns]
    after: [prometheus-crds]
    protect: true
    chart: {url: "https://kyverno.github.io/kyverno", name: kyverno, version: 3.9.0}
    values:
      config:
        webhooks:
          # While Kyverno is down, Flux must still be able to start and repair it.
          namespaceSelector:
            matchExpressions:
              - {key: kubernetes.io/metadata.name, operator: NotIn, values: [kube-system, flux-system]}
      admissionController:
        replicas: ${{ vars.replicas }}
        serviceMonitor:
          enabled: ${{ has('prometheus-crds') }}

  kyverno-policies:
    namespace: kyverno
    dependsOn: [kyverno >=3.9]
    chart: {url: "https://kyverno.github.io/kyverno", name: kyverno-policies, version: 3.9.0}
    values:
      podSecurityStandard: ${{ vars.kyvernoStandard }}
      validationFailureAction: ${{ vars.kyvernoAction }}
      failurePolicy: ${{ 'Fail' if vars.kyvernoAction == 'Enforce' else 'Ignore' }}
      vpolExclude:
        excludeNamespaces: ${{ ['kube-system', 'flux-system'] + vars.kyvernoExempt }}
