apiVersion: v1
kind: ResourceQuota
metadata: {name: sandbox, namespace: default}
spec:
  hard: {pods: "20"}
