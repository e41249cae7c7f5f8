apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: firings.kiln.example.com
  creationTimestamp: null
spec:
  group: kiln.example.com
  scope: Namespaced
  names: {kind: Firing, plural: firings}
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            seconds: {type: integer, format: int64, maximum: 9223372036854775807}
    - name: v1beta1
      served: true
      storage: false
      schema:
        openAPIV3Schema: {type: object}
status:
  storedVersions: []
