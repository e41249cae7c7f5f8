"""Which clusters and addons are rehearsed, and what is made up for them. None of this needs Flux."""

import base64

import pytest

from stackgen.adapters.disk.files import DiskFiles
from stackgen.cli.console import Console
from stackgen.compiler.pipeline import Compiler
from stackgen.deep.content.contents import Item
from stackgen.features.rehearse.fleet import distinct_changes, read_change, sample_of
from stackgen.features.rehearse.objects import Objects
from stackgen.features.rehearse.placeholders import without_encryption
from stackgen.features.rehearse.surroundings import surroundings_of
from stackgen.model.selection import Selection
from stackgen.output.revision import AtRevision
from tests.bed import process, samples
from tests.bed.fleet import STACKGEN
from tests.project import CHART

STACK = "stacks/base/stack.yaml"
SEALED = "ENC[AES256_GCM,data:AAAA,iv:AAAA,tag:AAAA,type:str]"


@pytest.fixture
def project(project):
    project.stack(f"""
        vars: {{size: 1}}
        addons:
          below: {{{CHART}}}
          app:
            {CHART}
            dependsOn: [below]
            values: {{a: 1, size: '${{{{ vars.size }}}}', at: '${{{{ cluster.name }}}}'}}
          beside: {{{CHART}}}
          above: {{{CHART}, after: [app], dependsOn: [beside]}}
          sibling: {{{CHART}, dependsOn: [below]}}
          lodger: {{{CHART}, namespace: beside}}
    """)
    project.cluster(name="twin")
    project.cluster("vars: {size: 2}", name="large")
    project.cluster("kubernetes: '1.32'", name="older")
    project.run("render")
    project.commit()
    return project


def sides(project):
    compiler = Compiler.load(DiskFiles(project.root), Selection())
    return compiler, AtRevision.load(project.root / "rendered", "HEAD", root=project.root)


def change_of(project, cluster="dev"):
    return read_change(*sides(project), cluster, Console())


def test_one_cluster_for_each_distinct_change(project):
    assert "nothing to rehearse" in project.run("rehearse").stdout
    project.edit(STACK, "a: 1", "a: 2")
    groups = distinct_changes(*sides(project), Console())
    assert [group.clusters for group in groups] == [["dev", "twin"], ["large"], ["older"]]
    assert (
        "dev, large, older each need one"
        in process.run(STACKGEN, "rehearse", "--keep", cwd=project.root, check=False).stderr
    )
    assert [group.clusters for group in sample_of(groups, 1)] == [["dev", "twin"]]


def test_who_stands_for_whom(project):
    project.cluster(name="us.east")
    project.cluster(f"addons: {{extra: {{{CHART}}}}}", name="wide")
    project.cluster(f"addons: {{extra: {{{CHART}, namespace: app}}}}", name="shared")
    project.run("render")
    project.commit()
    project.edit(STACK, "a: 1", "a: 2")
    groups = [group.clusters for group in distinct_changes(*sides(project), Console())]
    assert groups == [["large"], ["older"], ["shared"], ["us.east"], ["wide", "dev", "twin"]]


def test_the_changed_addons_with_what_they_need_and_what_needs_them(project):
    project.edit(STACK, "a: 1", "a: 2")
    change = change_of(project)
    assert (change.changed, change.selected) == (["app"], ["above", "app", "below", "beside"])


def test_a_namespaces_label_changes_every_addon_in_it(project):
    project.edit(STACK, "beside: {", "beside: {namespaceMetadata: {labels: {a: b}}, ")
    assert change_of(project).changed == ["beside", "lodger"]


def test_objects_add_up_and_the_highest_layers_nodes_win(project):
    text = (
        "rehearsal: {nodes: [{name: %s}], objects: [{apiVersion: v1, kind: Namespace, metadata: {name: %s}}]}"
    )
    project.group("own", text % ("group", "one"))
    project.cluster(text % ("cluster", "two"))
    project.run("render", "--check")
    project.edit(STACK, "a: 1", "a: 2")
    found = surroundings_of(change_of(project), Objects({}), Objects({}), Objects({}))
    assert [x["metadata"]["name"] for x in (*found.nodes, *found.objects)] == ["cluster-1", "one", "two"]


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("{nodes: [{count: 0}]}", "rehearsal.nodes[0].count is not valid"),
        ("{nodes: [{capacity: {memory: 4GB}}]}", "'4GB' is not a quantity"),
        ("{objects: [{kind: Secret}]}", "not a Kubernetes object"),
        ("{objects: [{apiVersion: v1, kind: Secret, metadata: {name: '${{ vars.a }}'}}]}", "expressions"),
        ("{serviceCIDR: 10.0.0.1}", "not a range of addresses"),
    ],
)
def test_bad_declarations(project, text, error):
    project.cluster(f"rehearsal: {text}")
    assert "inventory/dev.yaml:3:" in (said := project.refused()) and error in said


def test_only_what_the_base_needs_is_made_up(project):
    def pods(priority, address):
        data = samples.workload("Deployment", "web", namespace="default")
        data["spec"]["template"]["spec"]["priorityClassName"] = priority
        service = {"apiVersion": "v1", "kind": "Service", "metadata": {"name": "web"}}
        return Objects({"app": [Item(data), Item(service | {"spec": {"clusterIP": address}})]})

    project.edit(STACK, "a: 1", "a: 2")
    found = surroundings_of(
        change_of(project), pods("old", "172.20.0.10"), pods("new", "10.0.0.1"), Objects({})
    )
    assert [data["metadata"]["name"] for data in found.objects] == ["old"]
    assert found.services == "172.20.0.0/16"


def test_a_generated_secret_keeps_its_keys_and_loses_its_ciphertext():
    def encoded(text):
        return base64.b64encode(text.encode()).decode()

    data = {"token": SEALED, "values.yaml": f"a: {SEALED}", "sops_mac": SEALED, "user": "me"}
    secret = {"kind": "Secret", "metadata": {"name": "a"}, "data": {k: encoded(v) for k, v in data.items()}}
    wanted = {"token": "placeholder", "values.yaml": "{}", "user": "me"}
    assert without_encryption(secret)["data"] == {key: encoded(text) for key, text in wanted.items()}
