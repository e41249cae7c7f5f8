# Cilium pairs ports by name. These are the names that the CoreDNS chart gives its Service's.
apiVersion: cilium.io/v2
kind: CiliumLocalRedirectPolicy
metadata:
  name: node-local-dns
  namespace: kube-system
spec:
  redirectFrontend:
    serviceMatcher:
      namespace: kube-system
      serviceName: kube-dns
      toPorts:
        - {name: udp-53, port: "53", protocol: UDP}
        - {name: tcp-53, port: "53", protocol: TCP}
  redirectBackend:
    localEndpointSelector:
      matchLabels: {k8s-app: node-local-dns}
    toPorts:
      - {name: udp-53, port: "53", protocol: UDP}
      - {name: tcp-53, port: "53", protocol: TCP}
