"""A small cluster stack, as a source folder and as a release."""

import io
import tarfile

from tests.bed import files

CLASS = """\
apiVersion: cluster.x-k8s.io/v1beta1
kind: ClusterClass
metadata:
  name: {{ .Release.Name }}-{{ .Chart.Version }}
  namespace: {{ .Release.Namespace }}
spec:
  controlPlane:
    ref:
      kind: LabTemplate
      name: {{ .Release.Name }}-{{ .Chart.Version }}-nodes
      namespace: {{ .Release.Namespace }}
  workers:
    machineDeployments: [{class: small}]
  variables:
    - {name: image, schema: {openAPIV3Schema: {type: string, default: disk}}}
---
apiVersion: infrastructure.example.com/v1
kind: LabTemplate
metadata:
  name: {{ .Release.Name }}-{{ .Chart.Version }}-nodes
spec:
  image: disk-v1.34.2
  script: {{ .Values.script | quote }}
---
apiVersion: openstack.k-orc.cloud/v1alpha1
kind: Image
metadata: {name: disk-v1.34.2}
"""
SCRIPT = "{% if v1.id %}${%x%} ${{ a }} $${{ b }} {{ v1.id }} ${#c}{% endif %}"
SETTINGS = (
    "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: net}\ndata: {all: {{ toJson .Values | quote }} }\n"
)


def chart(name, version="v1", *dependencies):
    return {"apiVersion": "v2", "name": name, "version": version, "dependencies": list(dependencies)}


def stages(*first, **others):
    listed = [each if isinstance(each, dict) else {"name": each, "action": "apply"} for each in first]
    return {"addonStages": {"AfterControlPlaneInitialized": listed, **others}}


def class_chart(version="v1"):
    return {
        "Chart.yaml": chart("lab-basic-1-34-cluster-class", version),
        "values.yaml": {"script": SCRIPT},
        "templates/class.yaml": CLASS,
    }


ADDONS = {
    "cni/Chart.yaml": chart("CNI", "v1", {"name": "net", "version": "1.0.0"}),
    "cni/values.yaml": "net: {mtu: 1400}\n",
    "cni/overwrite.yaml": "values: |\n  net:\n    cluster: {{ .Cluster.metadata.name }}\n",
    "cni/charts/net/Chart.yaml": chart("net", "1.0.0"),
    "cni/charts/net/templates/settings.yaml": SETTINGS,
    "ccm/Chart.yaml": chart(
        "CCM",
        "v1",
        {"name": "cloud", "alias": "cloud", "version": "2.1.0", "repository": "https://example.com/c"},
    ),
    "ccm/values.yaml": "global: {zone: a}\ncloud:\n  debug: on\n  nodeSelector:\n  text: '${{ x }}'\n",
}


def inside(folder, tree):
    return {f"{folder}/{path}": content for path, content in tree.items()}


def source():
    config = {"clusterStackName": "basic", "kubernetesVersion": "v1.34.2", "provider": {"type": "lab"}}
    return {
        "README.md": "A lab.\n",
        "csctl.yaml": {"config": config},
        "clusteraddon.yaml": stages("cni", "ccm"),
        **inside("cluster-class", class_chart()),
        **inside("cluster-addon", ADDONS),
    }


def write_release(folder, addons=ADDONS, version="v0-sha.abc"):
    files.write(folder, {"metadata.yaml": {"versions": {"clusterStack": version, "kubernetes": "v1.34.2"}}})
    for name, tree in ((f"class-{version}", inside("chart", class_chart(version))), ("addon-v2", addons)):
        files.write(scratch := folder.parent / name, tree)
        with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w:gz") as archive:
            for entry in scratch.iterdir():
                archive.add(entry, entry.name)
        (folder / f"lab-basic-1-34-cluster-{name}.tgz").write_bytes(packed.getvalue())
