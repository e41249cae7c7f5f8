description: Karpenter, which starts and stops nodes on Amazon EKS, with a default node pool.
kubernetes: ">=1.33 <1.37"
vars:
  karpenterCluster: ${{ cluster.name }}
  karpenterIdentity: {}
  karpenterQueue: ""
  karpenterCapacity: [on-demand]
  karpenterMaxCpus: 100
  replicas: 1
varsSchema:
  required: [karpenterNodeRole, karpenterAmi]
  properties:
    karpenterNodeRole:
      description: The name of the nodes' IAM role.
      type: string
      pattern: '^[\w+=,.@-]+$'
    karpenterAmi:
      description: The nodes' image with its version, such as al2023@v20240807. A change replaces the nodes.
      type: string
      pattern: '^(al2023@v[0-9]{8}|bottlerocket@v?[0-9][0-9.]*)$'  # latest would go round the waves
    karpenterCluster:
      description: The cluster's name in EKS, and the value of the tag karpenter.sh/discovery on its subnets and security groups.
      type: string
      minLength: 1
    karpenterIdentity:
      description: The annotations that give its ServiceAccount an IAM role; none with EKS Pod Identity.
      type: object
      additionalProperties: {type: string}
    karpenterQueue:
      description: The SQS queue that tells of interruptions.
      type: string
    karpenterCapacity:
      type: array
      minItems: 1
      items: {enum: [on-demand, spot, reserved]}
    karpenterMaxCpus:
      description: The most CPUs in the default pool.
      type: integer
      minimum: 1
    replicas: {type: integer, minimum: 1}

# Deleting the CRDs or the pool would terminate the nodes, so all three are protected.
addons:
  karpenter-crd:
    namespace: kube-system
    protect: true
    chart: {url: "oci://public.ecr.aws/karpenter/karpenter-crd", version: 1.14.1}
    values:
      additionalAnnotations: {helm.sh/resource-policy: keep}

  karpenter:
    namespace: kube-system
    dependsOn: [cni, karpenter-crd]
    after: [prometheus-crds]
    protect: true
    permissions: [start and terminate EC2 instances, pass the nodes' IAM role]
    chart: {url: "oci://public.ecr.aws/karpenter/karpenter", version: 1.14.1}
    values:
      replicas: ${{ vars.replicas }}
      dnsPolicy: Default  # the cluster's DNS may be waiting for a node from Karpenter
      settings:
        clusterName: ${{ vars.karpenterCluster }}
        interruptionQueue: ${{ vars.karpenterQueue }}
      serviceAccount:
        annotations: ${{ vars.karpenterIdentity }}
      controller:
        resources:
          requests: {cpu: 500m, memory: 1Gi}
          limits: {memory: 1Gi}
      serviceMonitor:
        enabled: ${{ has('prometheus-crds') }}
    flux:
      helmRelease:
        spec:
          install: {crds: Skip}
          upgrade: {crds: Skip}

  karpenter-nodes:
    dependsOn: [karpenter >=1]
    protect: true
    manifests: [nodes.yaml.j2]
