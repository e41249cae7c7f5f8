apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: stackgen-agent
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: stackgen-agent}
  endpoints:
    - port: http
