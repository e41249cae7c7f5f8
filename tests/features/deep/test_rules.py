"""The rules for RBAC, CRDs and immutable fields. The API server is the judge of the last."""

import copy
import json
import subprocess

import pytest

from stackgen.deep.content.contents import Contents, Item
from stackgen.deep.content.immutable import immutable_changes
from stackgen.features.deep.checks.crds import unsafe_changes
from stackgen.features.deep.checks.rbac import gained
from tests.features.deep.charts import binding, crd, role, rule, thing


def gains(old, new):
    before, after = ({"app": Contents([Item(data, namespace="app") for data in x])} for x in (old, new))
    return [message.removeprefix("ServiceAccount app/app gains ") for _, message in gained(before, after)]


READER = [role(rule("pods", "get")), binding()]
LOCAL_READER = [role(rule("pods", "get")), binding(kind="RoleBinding")]
NAMED = [role(rule("pods", "get", resourceNames=["one"])), binding()]
VIEW = {"rbac.authorization.k8s.io/aggregate-to-view": "true"}


def labelled(data, labels):
    return {**data, "metadata": {**data["metadata"], "labels": labels}}


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (READER, [role(rule("pods", "get"), name="renamed"), binding("renamed", name="other")], []),
        ([role(rule("*", "*", "*")), binding()], READER, []),
        ([binding("cluster-admin")], [*READER, binding("view", name="view")], []),
        (READER, LOCAL_READER, []),
        (READER, NAMED, []),
        (READER, READER[:1], []),
        (LOCAL_READER, READER, ["get on pods cluster-wide"]),
        (NAMED, READER, ["get on pods cluster-wide"]),
        (READER[:1], LOCAL_READER, ["get on pods in app"]),
        (READER, [role(rule("pods", "*")), binding()], ["* on pods cluster-wide"]),
        (READER, [role(rule("pods/exec", "get")), binding()], ["get on pods/exec cluster-wide (sensitive)"]),
        ([], [binding("edit", "RoleBinding")], ["all that ClusterRole edit allows in app"]),
        ([], [labelled(READER[0], VIEW)], ["whoever has ClusterRole view gains get on pods cluster-wide"]),
    ],
)
def test_rbac(old, new, expected):
    assert gains(old, new) == expected


def test_rbac_follows_aggregation():
    whole = [
        {**role(), "aggregationRule": {"clusterRoleSelectors": [{"matchLabels": {"a": "b"}}]}},
        binding(),
    ]
    part = labelled(role(rule("nodes", "list"), name="part"), {"a": "b"})
    assert "list on nodes cluster-wide" in gains(whole, [*whole, part])


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ({"type": "string"}, {"type": "integer"}, "changes its type"),
        ({"properties": {"a": {}}}, {"properties": {}}, "spec.a is removed"),
        ({"required": ["a"]}, {"required": ["a", "b"]}, "spec.b becomes required"),
        ({"type": "boolean"}, {"type": "boolean", "default": False}, "changes its default"),
        ({"type": "string"}, {"type": "string", "enum": ["a"]}, "now limited"),
        ({"enum": ["a", "b"]}, {"enum": ["a"]}, 'no longer allows ["b"]'),
        ({"type": "integer"}, {"type": "integer", "minimum": 0}, "changes its minimum"),
        ({"items": {"maxLength": 9}}, {"items": {"maxLength": 5}}, "spec[*] changes its maxLength"),
        ({"pattern": "a"}, {"pattern": "b"}, "changes its pattern"),
        ({"nullable": True}, {"nullable": False}, "changes its nullable"),
        ({"type": "object"}, {"type": "object", "x-kubernetes-validations": [{"rule": "x"}]}, "validations"),
        ({"properties": {}}, {"properties": {"a": {"required": ["b"]}}}, None),
        ({"enum": ["a"]}, {"enum": ["a", "b"]}, None),
        ({"pattern": "a", "format": "uri"}, {"nullable": True}, None),
        (
            {"x-kubernetes-validations": [{"rule": "x", "message": "old"}, {"rule": "y"}]},
            {"x-kubernetes-validations": [{"rule": "x", "message": "new"}]},
            None,
        ),
        ({"type": "array"}, {"type": "array", "x-kubernetes-list-type": "atomic"}, None),
        ({"type": "array"}, {"type": "array", "x-kubernetes-list-type": "set"}, 'from "atomic" to "set"'),
        ({"properties": {"a": {}, "b": {}}}, {"properties": {}}, "each of spec.a, spec.b is removed"),
        ({"minimum": 2, "maximum": 3, "maxItems": 1}, {"minimum": 1, "maximum": 4}, None),
        ({"required": ["a"], "description": "a"}, {"description": "b"}, None),
    ],
)
def test_crd_schemas(old, new, words):
    found = unsafe(crd(old), crd(new))
    assert [words in each for each in found] == ([True] if words else [])


def unsafe(old, new):
    return [change.text for change in unsafe_changes(old, new)]


def test_crd_versions():
    old, new = crd({"type": "string"}), crd({"type": "integer"})
    new["spec"]["versions"][0]["name"] = "v2"
    assert unsafe(old, new) == ["the stored version v1 is removed"]
    assert unsafe(crd(), crd(scope="Cluster")) == ["the scope changes from Namespaced to Cluster"]
    new["spec"]["versions"] += old["spec"]["versions"]
    assert [each.partition(":")[0] for each in unsafe(old, new)] == ["v1 to v2, with no conversion webhook"]
    assert unsafe(new, new) == []
    new["spec"]["conversion"] = {"strategy": "Webhook"}
    assert unsafe(old, new) == []


PODS = {"metadata": {"labels": {"a": "b", "c": "d"}}, "spec": {"containers": [{"name": "a", "image": "a"}]}}
SET = {"selector": {"matchLabels": {"a": "b"}}, "template": PODS}
CLAIM = {
    "metadata": {"name": "a"},
    "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}},
}
JOB = {"template": {"spec": {**PODS["spec"], "restartPolicy": "Never"}}}


@pytest.mark.parametrize(
    ("api", "kind", "body", "path", "value"),
    [
        ("apps/v1", "Deployment", {"spec": SET}, "spec.selector.matchLabels.c", "d"),
        ("apps/v1", "Deployment", {"spec": SET}, "spec.replicas", 2),
        ("apps/v1", "StatefulSet", {"spec": SET}, "spec.volumeClaimTemplates", [CLAIM]),
        ("apps/v1", "StatefulSet", {"spec": SET}, "spec.podManagementPolicy", "Parallel"),
        ("apps/v1", "StatefulSet", {"spec": SET}, "spec.podManagementPolicy", "OrderedReady"),
        ("batch/v1", "Job", {"spec": JOB}, "spec.template.spec.hostname", "a"),
        ("v1", "Service", {"spec": {"ports": [{"port": 1}]}}, "spec.clusterIP", "None"),
        ("v1", "Secret", {}, "type", "Opaque"),
        ("v1", "Secret", {}, "type", "example.com/other"),
        ("v1", "ConfigMap", {"immutable": True}, "data", {"a": "b"}),
        ("v1", "ConfigMap", {}, "data", {"a": "b"}),
        ("storage.k8s.io/v1", "StorageClass", {"provisioner": "a"}, "reclaimPolicy", "Retain"),
        ("scheduling.k8s.io/v1", "PriorityClass", {"value": 1}, "value", 2),
        (
            "rbac.authorization.k8s.io/v1",
            "RoleBinding",
            {"roleRef": binding()["roleRef"]},
            "roleRef.name",
            "b",
        ),
    ],
)
def test_immutable_fields_are_those_that_kubernetes_refuses(apiserver, kubectl, api, kind, body, path, value):
    def run(verb, data):
        command = [kubectl, "--kubeconfig", apiserver.kubeconfig, verb, "-f", "-"]
        return subprocess.run(command, input=json.dumps(data), text=True, capture_output=True)

    old = thing(api, kind, "immutable", **body)
    node = new = copy.deepcopy(old)
    *parents, last = path.split(".")
    for key in parents:
        node = node[key]
    node[last] = value
    assert run("apply", old).returncode == 0
    refused = run("apply", new).returncode != 0
    run("delete", old)
    assert bool(list(immutable_changes(old, new))) == refused
