apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: ${APP}
spec:
  maxUnavailable: 1  # one node at a time
  selector:
    matchLabels:
      app: ${APP}
