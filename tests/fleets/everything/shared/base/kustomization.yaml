resources: [base.yaml]
