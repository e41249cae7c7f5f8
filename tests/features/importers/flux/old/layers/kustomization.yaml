resources: [base.yaml, shop.yaml]
