"""Small charts and objects."""

import copy

from tests.bed import files

LOCAL = "chart: {path: chart}"
WORKLOAD = """\
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
spec:
  replicas: {{ .Values.replicaCount }}
  selector: {matchLabels: {app: {{ .Values.label }}}}
  template:
    metadata: {labels: {app: {{ .Values.label }}}}
    spec:
      containers:
        - name: main
          image: "{{ .Values.image.repository }}:{{ .Values.image.tag }}"
          resources: {{ toJson .Values.resources }}
""".replace("}}}}", "}} }}")
DEFAULTS = {
    "replicaCount": 1,
    "label": "app",
    "image": {"repository": "example.com/app", "tag": "1.0"},
    "resources": {"requests": {"cpu": 1}},
}


def chart(more=None, **metadata):
    return {
        "Chart.yaml": {"apiVersion": "v2", "name": "app", "version": "1.0.0", **metadata},
        "values.yaml": DEFAULTS,
        "templates/workload.yaml": WORKLOAD,
        **(more or {}),
    }


def keep(project, tree, folder="chart"):
    files.write(project.root / "stacks/base" / folder, tree)


def thing(api, kind, name, **rest):
    return {"apiVersion": api, "kind": kind, "metadata": {"name": name}, **rest}


def pod(name, image, **metadata):
    spec = {"containers": [{"name": "main", "image": image}]}
    return {**thing("v1", "Pod", name, spec=spec), "metadata": {"name": name, **metadata}}


def crd(spec=None, scope="Namespaced"):
    schema = {"type": "object", "properties": {"spec": copy.deepcopy(spec) or {"type": "object"}}}
    version = {"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": schema}}
    names = {"kind": "Widget", "plural": "widgets"}
    body = {"group": "example.com", "names": names, "scope": scope, "versions": [version]}
    return thing("apiextensions.k8s.io/v1", "CustomResourceDefinition", "widgets.example.com", spec=body)


WIDGET = thing("example.com/v1", "Widget", "one")


def rule(resources, verbs, group="", **rest):
    return {"apiGroups": [group], "resources": resources.split(), "verbs": verbs.split(), **rest}


def role(*rules, name="app", kind="ClusterRole"):
    return thing("rbac.authorization.k8s.io/v1", kind, name, rules=list(rules))


def binding(to="app", kind="ClusterRoleBinding", name="app", role_kind="ClusterRole"):
    subjects = [{"kind": "ServiceAccount", "name": "app", "namespace": "app"}]
    reference = {"apiGroup": "rbac.authorization.k8s.io", "kind": role_kind, "name": to}
    return thing("rbac.authorization.k8s.io/v1", kind, name, subjects=subjects, roleRef=reference)


def trivy(image, *severities, **metadata):
    found = [
        {"VulnerabilityID": f"CVE-2024-{n}", "PkgName": "libc", "FixedVersion": "2.0", "Severity": severity}
        for n, severity in enumerate(severities)
    ]
    results = [{"Target": image, "Class": "os-pkgs", **({"Vulnerabilities": found} if found else {})}]
    head = {"SchemaVersion": 2, "ArtifactName": image, "ArtifactType": "container_image"}
    return {**head, "Metadata": metadata, "Results": results}


def grype(image, *severities):
    matches = [
        {
            "vulnerability": {"id": f"CVE-2024-{n}", "severity": severity, "fix": {"versions": ["2.0"]}},
            "artifact": {"name": "libc", "version": "1.0"},
        }
        for n, severity in enumerate(severities)
    ]
    target = {"userInput": f"registry:{image}", "tags": [], "repoDigests": []}
    return {"matches": matches, "source": {"type": "image", "target": target}}
