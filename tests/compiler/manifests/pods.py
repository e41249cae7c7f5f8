"""Workloads of each kind, and settings for them."""

TOLERATION = {"key": "infra", "value": "true", "effect": "NoSchedule"}
SETTINGS = {
    "nodeSelector": {"infra": "true", "fast": "on"},
    "tolerations": [TOLERATION],
    "imagePullSecrets": ["pull"],
    "proxy": {"https": "http://proxy.example:3128", "noProxy": [".corp.example"]},
}
_DIRECT = "localhost,127.0.0.1,.svc,.cluster.local,$(KUBERNETES_SERVICE_HOST),.corp.example"
PROXY = {
    "HTTPS_PROXY": "http://proxy.example:3128",
    "https_proxy": "http://proxy.example:3128",
    "NO_PROXY": _DIRECT,
    "no_proxy": _DIRECT,
}


def workload(kind, name="app", **pod):
    """One that an API server accepts. A Deployment has no replicas."""
    spec = {"containers": [{"name": "main", "image": "example.com/app:1"}], **pod}
    api = {"Pod": "v1", "Job": "batch/v1", "CronJob": "batch/v1"}.get(kind, "apps/v1")
    if api == "apps/v1":
        template = {"metadata": {"labels": {"app": name}}, "spec": spec}
        spec = {"selector": {"matchLabels": {"app": name}}, "template": template}
        spec |= {} if kind == "DaemonSet" else {"replicas": 0}
    elif kind != "Pod":
        spec = {"template": {"spec": {**spec, "restartPolicy": "Never"}}}
        spec = {"schedule": "@daily", "jobTemplate": {"spec": spec}} if kind == "CronJob" else spec
    return {"apiVersion": api, "kind": kind, "metadata": {"name": name}, "spec": spec}


def pod_spec(data):
    spec = data["spec"].get("jobTemplate", data)["spec"]
    return spec["template"]["spec"] if "template" in spec else spec


def environment(container):
    return {each["name"]: each.get("value") for each in container.get("env", ())}
