"""`stackgen import cluster-stack`, with the real helm."""

import os

import pytest
import yaml

from tests.bed import files
from tests.features.importers.cluster_stack import lab

WAIT = {"conditions": "a.spec.replicas == 1"}


class Importer:
    def __init__(self, project, folder):
        self.project = project
        self.folder = folder

    def source(self, changes=None):
        tree = {path: content for path, content in (lab.source() | (changes or {})).items() if content}
        files.write(self.folder, tree)
        return self

    def run(self, *options):
        """The omissions, as text."""
        return self.project.run("import", "cluster-stack", self.folder, *options).stdout

    def refused(self, *options):
        before = self.project.tree("stacks")
        said = self.project.run("import", "cluster-stack", self.folder, *options, code=2).stderr
        assert self.project.tree("stacks") == before
        return said

    def read(self, path="stack.yaml"):
        return yaml.safe_load((self.project.root / "stacks/lab-basic" / path).read_text())


@pytest.fixture
def importer(project, tmp_path, monkeypatch, helm):
    monkeypatch.setenv("PATH", f"{helm.parent}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("STACKGEN_CACHE", str(tmp_path / "cache"))
    return Importer(project, tmp_path / "origin")


def test_a_vendored_chart_is_kept_and_a_wrapper_is_opened(importer):
    importer.source().run()
    addons = importer.read()["addons"]
    assert addons["cni"]["chart"] == {"path": "charts/cni"}
    assert addons["cni"]["values"] == {"net": {"cluster": "${{ cluster.name }}"}}
    assert importer.read("charts/cni/values.yaml") == {"net": {"mtu": 1400}}
    assert addons["ccm"]["chart"] == {"url": "https://example.com/c", "name": "cloud", "version": "2.1.0"}
    expected = {"global": {"zone": "a"}, "debug": True, "nodeSelector": None, "text": "$${{ x }}"}
    assert addons["ccm"]["values"] == expected


def test_only_a_stage_with_a_condition_is_waited_for(importer):
    importer.source().run()
    assert importer.read()["addons"]["ccm"]["dependsOn"] == ["cluster"]
    first = {"name": "cni", "action": "apply", "waitForPostCondition": WAIT}
    said = importer.source({"clusteraddon.yaml": lab.stages(first, "ccm")}).run("--name", "waits")
    assert importer.read("../waits/stack.yaml")["addons"]["ccm"]["dependsOn"] == ["cluster", "cni"]
    assert "wait for the health of cni, not its condition" in said


@pytest.mark.parametrize(
    ("written", "value", "facts"),
    [
        ('"{{ .Cluster.spec.controlPlaneEndpoint.port }}"', "${{ cluster.facts.endpoint.port | string }}", 1),
        ("{{ .Cluster.spec.controlPlaneEndpoint.port }}", "${{ cluster.facts.endpoint.port }}", 1),
        ("a-{{- .InfraCluster.spec.net.id }}", "a-${{ cluster.facts.infrastructure.spec.net.id }}", 1),
        ("{{ index .Cluster.spec.clusterNetwork.pods.cidrBlocks 0 }}", "${{ vars.podCIDRs[0] }}", 0),
        ('{{ index .Cluster.metadata.labels "a/b" | quote }}', "${{ cluster.labels['a/b'] | string }}", 0),
    ],
)
def test_go_templates_become_expressions(importer, written, value, facts):
    importer.source({"cluster-addon/cni/overwrite.yaml": f"values: |\n  key: {written}\n"}).run()
    cni = importer.read()["addons"]["cni"]
    assert cni["values"] == {"key": value}
    assert len(cni.get("waitFor", ())) == facts


OVERWRITE = "cluster-addon/cni/overwrite.yaml"


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        (
            {OVERWRITE: "a:\n  b: {{ .Cluster.metadata.uid }}\n"},
            "a.b is left out, since {{ .Cluster.metadata.uid",
        ),
        ({OVERWRITE: "a: {{ .Cluster.metadata.name | upper }}\n"}, "a is left out"),
        ({OVERWRITE: "{{ if .Cluster }}\na: b\n{{ end }}\n"}, "all its values are left out, since {{ if"),
        ({OVERWRITE: "a: b\n{{ toYaml .Cluster }}\n"}, "all its values are left out"),
        ({"clusteraddon.yaml": lab.stages("cni")}, "cluster-addon/ccm: no stage applies it"),
        ({"clusteraddon.yaml": lab.stages("cni", {"name": "old", "action": "delete"})}, "'delete' of old"),
        (
            {
                "clusteraddon.yaml": lab.stages(
                    {"name": "cni", "action": "apply", "waitForPreCondition": WAIT}
                )
            },
            "the condition before cni is left out",
        ),
        (
            {
                "clusteraddon.yaml": lab.stages(
                    "cni", BeforeClusterUpgrade=[{"name": "ccm", "action": "apply"}]
                )
            },
            "ccm was applied only at BeforeClusterUpgrade",
        ),
        (
            {"cluster-addon/ccm/templates/a.yaml": "# its own\n"},
            "it lacks cloud: run `helm dependency update`",
        ),
        ({"cluster-addon/ccm/values.yaml": "clod: {a: b}\n"}, "the values under 'clod' are left out"),
        ({"extras/notes.txt": "x"}, "extras: it is left out"),
        (
            {"stack.yaml": "provider: lab\nclusterStackName: basic\nkubernetesVersion: 1.30\n"},
            "no patch of Kubernetes 1.30",
        ),
    ],
)
def test_what_is_not_carried_over_is_listed(importer, changes, said):
    assert said in importer.source(changes).run()
    assert said in (importer.project.root / "stacks/lab-basic/stack.yaml").read_text()


def test_a_release_converts_as_its_source_does(importer, tmp_path):
    importer.source().run("--name", "source")
    release = Importer(importer.project, tmp_path / "release")
    lab.write_release(release.folder)
    files.write(release.folder, {"clusteraddon.yaml": lab.stages("cni", "ccm")})
    result = importer.project.json("import", "cluster-stack", release.folder)
    assert result["stack"] == "lab-basic"
    assert "stacks/lab-basic/charts/cni/Chart.yaml" in result["files"]
    assert importer.read() == importer.read("../source/stack.yaml")
    ours, theirs = (importer.project.tree(f"stacks/{name}") for name in ("lab-basic", "source"))
    assert {**ours, "stack.yaml": ""} == {**theirs, "stack.yaml": ""}


def test_a_release_with_one_chart_and_a_list_of_images(importer):
    lab.write_release(importer.folder, lab.inside("all", {"Chart.yaml": lab.chart("all")}))
    image = {
        "url": "https://example.com/a.img",
        "createOpts": {"name": "a", "disk_format": "raw", "min_ram": 1},
    }
    more = {"cluster-addon-values.yaml": "a: {{ .Cluster.metadata.name }}\n"}
    files.write(importer.folder, {**more, "node-images.yaml": {"openStackNodeImages": [image]}})
    assert "a: these createOpts are left out: min_ram" in importer.run()
    assert importer.read()["addons"]["cluster-addon"]["values"] == {"a": "${{ cluster.name }}"}
    *_, made = yaml.safe_load_all(importer.project.tree("stacks/lab-basic")["node-images.yaml.j2"])
    assert made["metadata"]["name"] == "${{ stack.id }}-a"
    assert made["spec"]["resource"]["content"] == {"diskFormat": "raw", "download": {"url": image["url"]}}


def test_nothing_is_overwritten(importer):
    assert "stacks/base is there already" in importer.source().refused("--name", "base")


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"cluster-class/Chart.yaml": None}, "neither cluster-class/Chart.yaml nor"),
        ({"csctl.yaml": None}, "no csctl.yaml or stack.yaml"),
        ({"csctl.yaml": "config: [\n"}, "origin/csctl.yaml:"),
        ({"csctl.yaml": "config: {provider: {type: lab}}\n"}, "config.clusterStackName is missing"),
        ({"csctl.yaml": "config:\n  provider: {type: Lab}\n"}, "csctl.yaml:2:20: error: 'Lab' can't be"),
        ({"clusteraddon.yaml": lab.stages("dns")}, "the stage 'dns' has no chart"),
        ({"cluster-class/templates/class.yaml": "{{ fail `no` }}"}, "helm can't render this chart"),
        ({"cluster-class/templates/class.yaml": "# empty\n"}, "renders no ClusterClass"),
        ({"metadata.yaml": "versions: {kubernetes: v1.34.2}\n"}, "0 files named <stack>-cluster-class"),
    ],
)
def test_bad_input_writes_nothing(importer, changes, said):
    assert said in importer.source(changes).refused()


def test_a_name_must_suit_kubernetes(importer):
    assert "give --name" in importer.source().refused("--name", "../up")
