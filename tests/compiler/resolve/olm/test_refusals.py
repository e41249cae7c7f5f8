"""Bundles that can't be converted, and where each refusal points."""

import copy
import json

import pytest
import yaml

from stackgen.base.errors import InputError
from stackgen.base.tree import walk
from stackgen.yamlio.emit import emit_all
from tests.compiler.resolve.olm.kiln import ANNOTATIONS, CRD, CSV, Kiln
from tests.project import manifest

RULE = "apiGroups: [''], apiVersions: [v1], operations: [CREATE], resources: [pods]"
ADMISSION = "apiGroups: [admissionregistration.k8s.io], resources: "
SECOND = "{selector: {matchLabels: {a: b}}, template: {spec: {containers: [{name: c}]}}}"
CONVERTED = "conversionCRDs: [firings.kiln.example.com"
DEPLOYMENTS = "  webhookdefinitions:"

# The file, its old and new text, a part of the message, and a part of the line that it points to.
EDITS = [
    (ANNOTATIONS, "v1: kiln", "v1: ''", "package name is empty", "package.v1"),
    (ANNOTATIONS, "registry+v1", "plain+v0", "media type is 'plain+v0'", "mediatype"),
    (CSV, "kiln.v1.2.0", "kiln/1", "not a valid name", "kiln/1"),
    (CSV, "strategy: deployment", "strategy: helm", "unknown install strategy", "helm"),
    (CSV, "type: MultiNamespace", "type: Multi", "unknown install mode", "Multi"),
    (CSV, "supported: true", "supported: false", "supports no install mode", "installModes"),
    (
        CSV,
        DEPLOYMENTS,
        f"        - {{name: kiln.manager, spec: {SECOND}}}\n{DEPLOYMENTS}",
        "duplicate deployment",
        "{name",
    ),
    (
        CSV,
        DEPLOYMENTS,
        f"        - {{name: Big_One, spec: {SECOND}}}\n{DEPLOYMENTS}",
        "not a valid name",
        "Big_One",
    ),
    (CSV, "serviceAccountName: kiln", "serviceAccountName: Kiln", "not a valid name", "Kiln"),
    (CSV, "resources: [leases]", "resources: [leases], resourceName: [a]", "unknown key", "resourceName"),
    (CSV, "verbs: [get, update]", "verbs: get", "must be a list, not text", "verbs: get"),
    (CSV, "    owned:", "    owned:\n      - name: glazes.example.com", "is not in the bundle", "glazes"),
    (
        CSV,
        "    owned:",
        "    required: [{name: a.example.com}]\n    owned:",
        "depends on 'a.example.com'",
        "required",
    ),
    (
        CSV,
        "  install:",
        "  apiservicedefinitions: {owned: [{name: a}]}\n  install:",
        "owns an APIService",
        "apiservice",
    ),
    (CSV, "owner: catalogue", """olm.properties: '[{"type": "olm.constraint"}]'""", "depends on", "olm.prop"),
    (CSV, "owner: catalogue", "olm.properties: '[1'", "must be a JSON list", "olm.properties"),
    (CSV, "Basic Install", '"Basic\\u0092"', "U+0092", "capabilities"),
    (CSV, "deploymentName: kiln.manager", "deploymentName: kiln.manger", "unknown deployment", "manger"),
    (CSV, "type: Mutating", "type: Changing", "unknown webhook type", "Changing"),
    (CSV, "fill.kiln", "Fill.kiln", "not a valid name", "Fill"),
    (CSV, "fill.kiln.example.com", "fill", "not a valid name for an admission webhook", "fill"),
    (
        CSV,
        "MutatingAdmissionWebhook\n      generateName: fill",
        "ValidatingAdmissionWebhook\n      generateName: check",
        "duplicate webhook",
        "check",
    ),
    (CSV, "      sideEffects: NoneOnDryRun\n", "", "sideEffects' is missing", "type: Mutating"),
    (CSV, "containerPort: 8443", "containerPort: 70000", "port number", "70000"),
    (CSV, "containerPort: 8443", "targetPort: https", "leads to both 9443 and https", "https"),
    (CSV, RULE, "apiGroups: ['*']", "the API group '*'", "'*'"),
    (CSV, RULE, "apiGroups: [olm.operatorframework.io]", "the API group 'olm.", "olm."),
    (CSV, RULE, ADMISSION + "['*']", "may not intercept '*'", "admissionregistration"),
    (CSV, RULE, ADMISSION + "[MutatingWebhookConfigurations]", "may not intercept", "Configurations"),
    (
        CSV,
        "OwnNamespace, supported: false",
        "OwnNamespace, supported: true",
        "only install mode",
        "Conversion",
    ),
    (CSV, CONVERTED, CONVERTED + ", a.example.com", "doesn't own", "conversionCRDs"),
    (CSV, CONVERTED, CONVERTED + ", firings.kiln.example.com", "converted twice", "conversionCRDs"),
    (CRD, "  scope:", "  preserveUnknownFields: true\n  scope:", "can't preserve unknown", "preserve"),
    (CRD, "k8s.io/v1", "k8s.io/v1beta1", "doesn't serve", "apiVersion"),
    (CRD, "scope: Namespaced", "scope: a: b", "", "scope"),
]

# A file to add, its text, and a part of the message.
ADDITIONS = [
    ("manifests/z.yaml", Kiln().texts[CRD], "duplicate CRD"),
    ("manifests/z.yaml", Kiln().texts[CSV], "more than one ClusterServiceVersion"),
    ("manifests/z.yaml", manifest("Namespace"), "can't hold the Namespace 'one'"),
    ("manifests/z.yaml", manifest("OperatorCondition"), "can't hold the OperatorCondition"),
    ("manifests/z.yaml", manifest("ConfigMap", "kiln-settings"), "makes ConfigMap ops/kiln-settings twice"),
    ("manifests/z.yaml", manifest("Service", "kiln-manager-service"), "twice"),
    ("manifests/z.yaml", "kind: Secret\napiVersion: v1", "'metadata.name' is missing"),
    ("manifests/README", "Some words.", "must be a map, not text"),
    ("manifests/logo.png", b"\x89PNG\xff", "not UTF-8"),
    ("manifests/more/z.yaml", manifest(), "can't hold folders"),
    ("metadata/dependencies.yaml", "dependencies: [{value: {packageName: clay}}]", "depends on 'clay'"),
    ("metadata/properties.yaml", "properties: [{type: olm.gvk.required, value: {kind: Clay}}]", "on 'Clay'"),
    ("metadata/properties.yaml", "properties: [{type: olm.package.required}]", "depends on"),
]


@pytest.mark.parametrize(("file", "old", "new", "message", "line"), EDITS, ids=[e[3] for e in EDITS])
def test_one_mistake_gives_one_problem_at_its_line(file, old, new, message, line):
    kiln = Kiln().edit(old, new, file)
    (problem,) = kiln.problems()
    assert message in problem.message
    assert problem.mark.file == f"kiln/{file}"
    assert line in kiln.line(problem.mark)


@pytest.mark.parametrize(("file", "text", "message"), ADDITIONS, ids=[a[2] for a in ADDITIONS])
def test_a_file_that_does_not_belong(file, text, message):
    (problem,) = Kiln().add(file, text).problems()
    assert message in problem.message
    assert f"kiln/{file}".startswith(problem.mark.file)


@pytest.mark.parametrize(
    ("gone", "message"),
    [
        (CSV, "no ClusterServiceVersion"),
        (ANNOTATIONS, "no metadata/annotations"),
        ("manifests", "no manifests/"),
    ],
)
def test_a_missing_part(gone, message):
    kiln = Kiln()
    kiln.texts = {path: text for path, text in kiln.texts.items() if not path.startswith(gone)}
    (problem,) = kiln.problems()
    assert message in problem.message


@pytest.mark.parametrize(("watch", "message"), [([], "is empty"), ([""], "'' is not"), (["A"], "'A' is not")])
def test_a_bad_list_of_namespaces_never_means_all(watch, message):
    (problem,) = Kiln().modes("All", "Single").problems(watch)
    assert message in problem.message


def test_every_problem_is_reported_at_once_in_file_order():
    kiln = Kiln().edit("v1: kiln", "v1:", ANNOTATIONS).add("manifests/a.yaml", manifest("Pod"))
    kiln.edit(RULE, "apiGroups: ['*']").edit("verbs: [get, update]", "verbs: 1")
    expected = ["the Pod", "install mode SingleNamespace", "must be a list", "API group", "package name"]
    for part, problem in zip(expected, kiln.problems(["a"]), strict=True):
        assert part in problem.message


@pytest.mark.parametrize("file", [CSV, CRD, ANNOTATIONS, "metadata/properties.yaml"])
@pytest.mark.parametrize("wrong", [None, "text", 7, [["a"]], {"a": {}}], ids=repr)
def test_any_value_of_the_wrong_shape_converts_or_is_refused_with_a_place(file, wrong):
    kiln = Kiln().add("metadata/properties.yaml", "properties: [{type: a, value: {b: c}}]")
    original = yaml.safe_load(kiln.texts[file])
    for path, _ in walk([original]):
        if not path:
            continue
        parent = holder = [copy.deepcopy(original)]
        for step in path[:-1]:
            parent = parent[step]
        parent[path[-1]] = wrong
        try:
            objects = kiln.add(file, json.dumps(holder[0])).convert()
        except InputError as error:
            assert all(problem.mark and problem.hint for problem in error.problems), path
        else:
            assert emit_all(objects), path
