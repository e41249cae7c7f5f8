apiVersion: v1
kind: ConfigMap
metadata: {name: kiln-settings, namespace: placeholder}
data: {cone: '6'}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: kiln-viewer}
rules:
  - {apiGroups: [kiln.example.com], resources: [firings], verbs: [get]}
