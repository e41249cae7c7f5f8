"""Objects are held against Kubernetes' own kinds and the fleet's CRDs, as a real API server holds them."""

import copy
import json

import pytest

from stackgen.deep.content.chart import Chart
from stackgen.deep.content.typos import unknown_keys
from stackgen.features.deep.checks.built_in import faults_of
from stackgen.model.kubernetes_apis import default_apis, is_built_in
from tests.features.deep.charts import LOCAL, WIDGET, chart, crd, keep, pod, thing
from tests.features.deep.test_validate import problems

BUDGET = thing("policy/v1beta1", "PodDisruptionBudget", "old", spec={"minAvailable": 1})
FLOW = "flowcontrol.apiserver.k8s.io"


def deployment(path="", value=None):
    labels, template = {"app": "a"}, pod("x", "example.com/a:1")["spec"]
    spec = {
        "selector": {"matchLabels": labels},
        "template": {"metadata": {"labels": labels}, "spec": template},
    }
    node = data = copy.deepcopy(thing("apps/v1", "Deployment", "a", spec=spec))
    *steps, last = path.replace("MAIN", "spec.template.spec.containers.0").split(".")
    for step in steps:
        node = node[int(step)] if step.isdigit() else node.setdefault(step, {})
    node.update({last: value} if last else {})
    return data


GOOD = [
    deployment(),
    deployment("spec.replicas", None),
    deployment("MAIN.resources", {"limits": {"cpu": 0.5, "memory": "1Gi"}}),
    deployment("metadata.labels", {"example.com/Team_1": ""}),
    thing("rbac.authorization.k8s.io/v1", "ClusterRole", "system:Some"),
    thing("v1", "Secret", "a.b", data={"a": "YQ==", "b": ""}),
]
BAD = [
    BUDGET,
    deployment("spec.replica", 1),
    deployment("spec.template.containers", []),
    deployment("spec.replicas", "2"),
    deployment("MAIN.env", [{"name": "A", "value": 1}]),
    deployment("MAIN.env", {"A": "1"}),
    deployment("MAIN.name", "Main"),
    deployment("MAIN.ports", [{"containerPort": 80, "name": "longer-than-fifteen"}]),
    deployment("MAIN.resources", {"limits": {"memory": "1GB"}}),
    deployment("metadata.name", "a_b"),
    deployment("metadata.labels", {"version": "1.0+abc"}),
    deployment("metadata.labels", {"version": "x" * 64}),
    deployment("metadata.annotations", {"a b": "c"}),
    thing("v1", "Secret", "a", data={"a": "plain text"}),
]


def get(apiserver, path):
    return apiserver.client.get(path).json()


@pytest.fixture
def minor(apiserver):
    return int(get(apiserver, "/version")["minor"].rstrip("+"))


def test_the_api_server_agrees_on_objects(apiserver, minor):
    plurals = {
        "ClusterRole": "clusterroles",
        "PodDisruptionBudget": "namespaces/default/poddisruptionbudgets",
    }
    for data in (*GOOD, *BAD):
        api, kind = data["apiVersion"], data["kind"]
        resource = plurals.get(kind, f"namespaces/default/{kind.lower()}s")
        path = f"/{'apis' if '/' in api else 'api'}/{api}/{resource}"
        answer = apiserver.client.post(f"{path}?dryRun=All&fieldValidation=Strict", json=data)
        faults = [*faults_of(data, minor)]
        assert answer.is_success == (not faults) == (data in GOOD), (data, answer.text, faults)


def test_the_api_server_agrees_on_what_it_serves(apiserver, minor):
    groups = (each for each in get(apiserver, "/apis")["groups"] if is_built_in(each["name"]))
    served = {"v1", *(version["groupVersion"] for group in groups for version in group["versions"])}
    assert {api for api in default_apis(minor) if api.rpartition("/")[2][0] == "v"} == served


def test_charts_and_manifests_are_checked_with_their_places(project):
    sized = crd({"type": "object", "properties": {"size": {"type": "integer"}}})
    keep(project, chart({"templates/old.yaml": BUDGET, "crds/crd.yaml": sized}))
    keep(project, {"own.yaml": [deployment("spec.replica", 1), {**WIDGET, "spec": {"sise": 1}}]}, ".")
    project.app(top="#\n  own: {namespace: own, dependsOn: [app], manifests: [own.yaml]}", content=LOCAL)
    found = {each["message"]: each for each in problems(project)}
    assert {message: each["hint"] for message, each in found.items()} == {
        "PodDisruptionBudget old: Kubernetes 1.34 doesn't serve it as policy/v1beta1": "use policy/v1",
        "Deployment a: spec.replica is no such field": "did you mean 'replicas'?",
        "Widget one: spec.sise: no such field": "did you mean 'size'?",
    }
    place = found["Deployment a: spec.replica is no such field"]
    assert "replica:" in (project.root / place["file"]).read_text().splitlines()[place["line"] - 1]


def test_what_blocks_an_upgrade_is_listed_by_addon(project):
    project.cluster("kubernetes: '1.31'")
    old = thing(f"{FLOW}/v1beta3", "FlowSchema", "flow")
    picks = json.dumps(old).replace(
        "v1beta3",
        f'{{{{ if .Capabilities.APIVersions.Has "{FLOW}/v1beta3" }}}}v1beta3{{{{ else }}}}v1{{{{ end }}}}',
    )
    keep(project, chart({"templates/flow.yaml": picks}), "stored")
    keep(project, chart(kubeVersion="<1.32.0-0"), "capped")
    keep(project, {"old.yaml": {**old, "metadata": {"name": "own"}}, "fine.yaml": deployment()}, ".")
    project.stack("""
        addons:
          stored: {chart: {path: stored}}
          capped: {chart: {path: capped}}
          removed: {manifests: [old.yaml]}
          ranged: {namespace: a, manifests: [fine.yaml], kubernetes: '<1.32'}
    """)
    assert problems(project, 0) == []
    said = project.run("validate", "--kubernetes", "1.32", code=2).stderr
    for words in (
        "in the stored release",
        "requires kubeVersion",
        "FlowSchema own: Kubernetes 1.32",
        "<1.32, not 1.32",
    ):
        assert words in said
    assert said.splitlines()[-4:] == [
        f"{addon} blocks Kubernetes 1.32 on dev." for addon in ("capped", "ranged", "removed", "stored")
    ]


def test_a_slip_is_found_even_in_a_map_that_is_handed_on():
    values = "controller: {replicas: 1, service: {type: a}, resources: {requests: {cpu: 1}}}"
    code = '{{ quote "controller" }} {{ .Values.controller.replicas }} {{ .Values.controller.service.type }}'
    code += "{{ if .Values.controller.service }}{{ toYaml .Values.controller.resources }}{{ end }}"
    made = Chart({"values.yaml": values.encode(), "templates/a.yaml": code.encode()})
    given = {"type": "b", "service": {"kind": "b"}, "resources": {"reqests": {}, "limits": {}}}
    assert [path[1:] for path, _ in unknown_keys(made, {"controller": given})] == [
        ("type",),
        ("service", "kind"),
        ("resources", "reqests"),
    ]


def test_a_slip_in_what_subcharts_share_is_found_unless_one_of_them_knows_the_key():
    shared = b"global: {imageRegistry: a, domains: []}\ninner: {mine: {enabled: true}}"
    parent = Chart(
        {
            "Chart.yaml": b"name: outer",
            "values.yaml": shared,
            "templates/a.yaml": b"{{ .Values.inner.mine.enabled }}",
            "charts/inner/Chart.yaml": b"name: inner",
            "charts/inner/templates/a.yaml": b"{{ .Values.global.domain }}",
        }
    )
    values = {"global": {"imageRegstry": 1, "domain": 1, "team": 1}, "inner": {"mine": {"enabeld": 1}}}
    found = [".".join(path) for path, _ in unknown_keys(parent, values)]
    assert found == ["global.imageRegstry", "inner.mine.enabeld"]
