"""Things to install. For a cluster without nodes, they are ConfigMaps that show what made them."""

from tests.bed import files
from tests.bed.cluster import Object

ONE_PER_NODE = {
    "podAntiAffinity": {
        "requiredDuringSchedulingIgnoredDuringExecution": [
            {"labelSelector": {}, "topologyKey": "kubernetes.io/hostname"}
        ]
    }
}

_TEMPLATE = """\
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}
data:
  edition: "EDITION"
  {{- range $key, $value := .Values }}
  {{ $key | quote }}: {{ $value | quote }}
  {{- end }}
"""


def chart(edition: int = 1, version: str | None = None, defaults: Object | None = None) -> files.Tree:
    """Return the chart `app`, by default at version `<edition>.0.0`.

    It makes one ConfigMap, named after the release, of its values and the `edition` of its template.
    """
    return {
        "Chart.yaml": {"apiVersion": "v2", "name": "app", "version": version or f"{edition}.0.0"},
        "values.yaml": defaults or {},
        "templates/configmap.yaml": _TEMPLATE.replace("EDITION", str(edition)),
    }


def config_map(name: str, namespace: str | None = None, **data: str) -> Object:
    metadata = {"name": name} | ({"namespace": namespace} if namespace else {})
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data}


def namespace(name: str) -> Object:
    return {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}


def workload(
    kind: str, name: str, image: str = "app:1", namespace: str | None = None, **spec: object
) -> Object:
    """Return a Deployment, StatefulSet or DaemonSet, whose pods come up only on a `ControlPlane`."""
    labels = {"app.kubernetes.io/name": name}
    template = {"metadata": {"labels": labels}, "spec": {"containers": [{"name": "main", "image": image}]}}
    return {
        "apiVersion": "apps/v1",
        "kind": kind,
        "metadata": {"name": name} | ({"namespace": namespace} if namespace else {}),
        "spec": {"selector": {"matchLabels": labels}, "template": template, **spec},
    }
