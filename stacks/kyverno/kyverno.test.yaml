name: by default it only reports, and an outage blocks no pod
cluster:
  provides: [cni, dns]
expect:
  - addons.kyverno-policies.waitsFor == ['kyverno']
  - object('ValidatingPolicy', 'disallow-host-path').spec.validationActions == ['Audit']
  - object('ValidatingPolicy', 'disallow-host-path').spec.failurePolicy == 'Ignore'
  - "'flux-system' in object('ConfigMap', 'kyverno').data.webhooks"
---
name: enforced, it still leaves the exempt namespaces alone
cluster:
  provides: [cni, dns]
  vars: {kyvernoAction: Enforce, kyvernoStandard: restricted, kyvernoExempt: [metallb-system], replicas: 3}
expect:
  - addons.kyverno-policies.values.failurePolicy == 'Fail'
  - object('ValidatingPolicy', 'require-run-as-nonroot').spec.validationActions == ['Deny']
  - "'metallb-system' in object('ValidatingPolicy', 'disallow-host-ports').spec.matchConditions[0].expression"
  - object('Deployment', 'kyverno-admission-controller').spec.replicas == 3
---
name: a misspelt action is refused
cluster:
  provides: [cni, dns]
  vars: {kyvernoAction: enforce}
fails: kyvernoAction
