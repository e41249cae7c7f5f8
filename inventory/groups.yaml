kind: Group
name: all
stacks: [dns, certificates, gateway, observability, agent]
vars:
  agentImage: registry.example.com/acme/stackgen:0.1.0  # built from the Dockerfile
---
kind: Group
name: managed
selector: provider=eks
priority: 10
addons:
  coredns: {enabled: false}  # the provider runs it
---
kind: Group
name: metal
selector: provider=metal
priority: 10
stacks: [network, load-balancer]
vars:
  apiServerHost: api.${{ vars.domain }}
  kubeletInsecureTLS: true  # kubeadm's kubelets sign their own serving certificates
---
kind: Group
name: ebpf
selector: provider=metal,dataplane=ebpf
priority: 20
vars:
  kubeProxyReplacement: true
addons:
  kube-proxy: {enabled: false}
---
kind: Group
name: prod
selector: env=prod
priority: 30
vars:
  replicas: 2
  metricsRetention: 30d
  gatewayIssuer: letsencrypt-production
