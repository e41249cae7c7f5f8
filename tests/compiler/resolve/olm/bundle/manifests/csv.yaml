apiVersion: operators.coreos.com/v1alpha1
kind: ClusterServiceVersion
metadata:
  name: kiln.v1.2.0
  namespace: placeholder
  annotations:
    capabilities: Basic Install
    owner: catalogue
spec:
  version: 1.2.0
  installModes:
    - {type: AllNamespaces, supported: true}
    - {type: OwnNamespace, supported: false}
    - {type: SingleNamespace, supported: false}
    - {type: MultiNamespace, supported: false}
  customresourcedefinitions:
    owned:
      - {name: firings.kiln.example.com, kind: Firing, version: v1}
  install:
    strategy: deployment
    spec:
      permissions:
        - serviceAccountName: kiln
          rules:
            - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, update]}
      clusterPermissions:
        - serviceAccountName: kiln
          rules:
            - {apiGroups: [kiln.example.com], resources: [firings], verbs: ['*']}
            - {nonResourceURLs: [/metrics], verbs: [get]}
      deployments:
        - name: kiln.manager
          label: {tier: control}
          spec:
            revisionHistoryLimit: 5
            selector:
              matchLabels: {app: kiln}
            template:
              metadata:
                labels: {app: kiln}
                annotations: {owner: pod}
              spec:
                serviceAccountName: kiln
                containers:
                  - name: manager
                    image: registry.example.com/kiln:1.2.0
                    volumeMounts:
                      - {name: own-cert, mountPath: /tmp/k8s-webhook-server/serving-certs}
                      - {name: scratch, mountPath: /scratch}
                volumes:
                  - {name: own-cert, secret: {secretName: kiln-tls}}
                  - {name: scratch, emptyDir: {}}
  webhookdefinitions:
    - type: ValidatingAdmissionWebhook
      generateName: check.kiln.example.com-
      deploymentName: kiln.manager
      targetPort: 9443
      webhookPath: /check
      admissionReviewVersions: [v1]
      sideEffects: None
      failurePolicy: Fail
      rules:
        - {apiGroups: [kiln.example.com], apiVersions: [v1], operations: [CREATE], resources: [firings]}
    - type: MutatingAdmissionWebhook
      generateName: fill.kiln.example.com
      deploymentName: kiln.manager
      containerPort: 8443
      admissionReviewVersions: [v1]
      sideEffects: NoneOnDryRun
      reinvocationPolicy: IfNeeded
      timeoutSeconds: 5
      objectSelector: {matchLabels: {glazed: 'true'}}
      rules:
        - {apiGroups: [''], apiVersions: [v1], operations: [CREATE], resources: [pods]}
    - type: ConversionWebhook
      generateName: convert.kiln.example.com
      deploymentName: kiln.manager
      containerPort: 443
      targetPort: 9443
      admissionReviewVersions: [v1, v1beta1]
      conversionCRDs: [firings.kiln.example.com]
