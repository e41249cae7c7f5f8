# Flux Version: v2.8.1
apiVersion: v1
kind: Namespace
metadata:
  name: flux-system
