apiVersion: v1
data:
  cluster: dev
kind: ConfigMap
metadata:
  name: settings
