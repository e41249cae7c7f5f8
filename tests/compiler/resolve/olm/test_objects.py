"""What a bundle becomes."""

import hashlib

import pytest

from tests.compiler.resolve.olm.kiln import CSV, Kiln, of_kind, only
from tests.project import manifest

CERTIFICATE = "kiln-manager-service-cert"
INJECTED = {"cert-manager.io/inject-ca-from": f"ops/{CERTIFICATE}"}
LEASES = {"verbs": ["get", "update"], "apiGroups": ["coordination.k8s.io"], "resources": ["leases"]}


def template(objects):
    return only(objects, "Deployment")["spec"]["template"]


def role_for(objects, resource):
    roles = of_kind(objects, "ClusterRole") + of_kind(objects, "Role")
    (role,) = [r for r in roles if r["rules"][0]["resources"] == [resource]]
    return role


def test_crds_come_first_and_the_rest_by_kind():
    assert [data["kind"] for data in Kiln().convert()] == [
        "CustomResourceDefinition",
        "Certificate",
        *["ClusterRole"] * 3,
        *["ClusterRoleBinding"] * 2,
        "ConfigMap",
        "Deployment",
        "Issuer",
        "MutatingWebhookConfiguration",
        "Service",
        "ServiceAccount",
        "ValidatingWebhookConfiguration",
    ]


def test_the_layout_of_files_does_not_matter():
    kiln = Kiln()
    parts = [kiln.texts.pop(path) for path in sorted(kiln.texts, reverse=True) if "manifests" in path]
    kiln.add("manifests/all", "---\n".join(parts).replace("\n", "\r\n")).add("manifests/.DS_Store", b"\xff")
    assert kiln.convert() == Kiln().convert()


def test_watching_all_promotes_permissions():
    objects = Kiln().convert()
    role = role_for(objects, "leases")
    namespaces = {"verbs": ["get", "list", "watch"], "apiGroups": [""], "resources": ["namespaces"]}
    assert (role["kind"], role["rules"]) == ("ClusterRole", [LEASES, namespaces])
    (binding,) = [b for b in of_kind(objects, "ClusterRoleBinding") if b["metadata"] == role["metadata"]]
    assert binding["roleRef"]["name"] == role["metadata"]["name"]
    assert binding["subjects"] == [{"kind": "ServiceAccount", "name": "kiln", "namespace": "ops"}]


def test_watched_namespaces_get_roles_and_limit_the_webhooks():
    objects = Kiln().modes("Multi").convert(["b", "a", "b"])
    roles, bindings = of_kind(objects, "Role"), of_kind(objects, "RoleBinding")
    assert [(r["metadata"]["namespace"], r["rules"]) for r in roles] == [("a", [LEASES]), ("b", [LEASES])]
    assert [b["metadata"] for b in bindings] == [r["metadata"] for r in roles]
    assert {(b["roleRef"]["kind"], b["subjects"][0]["namespace"]) for b in bindings} == {("Role", "ops")}
    assert template(objects)["metadata"]["annotations"]["olm.targetNamespaces"] == "a,b"
    for kind in ("MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"):
        assert only(objects, kind)["webhooks"][0]["namespaceSelector"] == {
            "matchExpressions": [
                {"key": "kubernetes.io/metadata.name", "operator": "In", "values": ["a", "b"]}
            ]
        }


@pytest.mark.parametrize(
    ("watch", "needed"),
    [
        (None, {"All"}),
        (["ops"], {"Own"}),
        (["a"], {"Single"}),
        (["a", "b"], {"Multi"}),
        (["a", "ops"], {"Multi", "Own"}),
    ],
)
def test_each_way_to_watch_needs_its_modes(watch, needed):
    annotations = template(Kiln().modes(*needed).convert(watch))["metadata"]["annotations"]
    assert annotations["olm.targetNamespaces"] == ",".join(watch or [])
    for mode in needed:
        kiln = Kiln().modes(*{"All", "Own", "Single", "Multi"} - {mode})
        (problem,) = kiln.problems(watch)
        assert f"needs the install mode {mode}Namespace" in problem.message
        assert "installModes" in kiln.line(problem.mark)
        assert "watchNamespaces" in problem.hint


def test_a_role_is_named_for_the_json_that_go_would_write():
    kiln = Kiln().edit(
        "resources: [leases],", "resourceNames: ['a&b'], nonResourceURLs: [], resources: [leases],"
    )
    name = only(kiln.modes("Own").convert(["ops"]), "Role")["metadata"]["name"]
    written = (
        b'{"serviceAccountName":"kiln","rules":[{"verbs":["get","update"],"apiGroups":["coordination.k8s.io"],'
        b'"resources":["leases"],"resourceNames":["a\\u0026b"]}]}\n'
    )
    base, _, digest = name.rpartition("-")
    assert base == "kiln.v1.2.0-kiln"
    assert int(digest, 36) == int(hashlib.sha224(written).hexdigest(), 16)


def test_long_names_are_cut_to_fit():
    kiln = Kiln().edit("kiln.v1.2.0", "k" * 40)
    kiln.texts[CSV] = kiln.texts[CSV].replace("kiln.manager", "m" * 56)
    objects = kiln.convert()
    assert len(role_for(objects, "leases")["metadata"]["name"]) == 63
    assert only(objects, "Service")["metadata"]["name"] == "m" * 55 + "-service"
    assert len(only(objects, "Certificate")["spec"]["commonName"]) <= 64


@pytest.mark.parametrize("account", ["default", "''"])
def test_the_default_account_is_bound_but_not_made(account):
    kiln = Kiln()
    kiln.texts[CSV] = kiln.texts[CSV].replace("serviceAccountName: kiln", f"serviceAccountName: {account}")
    objects = kiln.convert()
    assert not of_kind(objects, "ServiceAccount")
    assert {b["subjects"][0]["name"] for b in of_kind(objects, "ClusterRoleBinding")} == {"default"}


def test_a_shipped_account_takes_the_place_of_the_made_one():
    account = manifest("ServiceAccount", "kiln", rest="imagePullSecrets: [{name: pull}]")
    objects = Kiln().add("manifests/account.yaml", account).convert()
    assert only(objects, "ServiceAccount")["imagePullSecrets"] == [{"name": "pull"}]


def test_the_deployment():
    data = only(Kiln().convert(), "Deployment")
    assert data["metadata"] == {"name": "kiln.manager", "namespace": "ops", "labels": {"tier": "control"}}
    assert data["spec"]["revisionHistoryLimit"] == 1
    assert data["spec"]["template"]["metadata"]["annotations"] == {
        "capabilities": "Basic Install",
        "owner": "pod",
        "olm.operatorNamespace": "ops",
        "olm.targetNamespaces": "",
    }


def test_scalars_mean_what_they_mean_to_olm_and_annotations_are_text():
    kiln = Kiln().edit("owner: catalogue", "certified: no\n    since: 1.10\n    support:")
    kiln.edit("supported: true", "supported: yes").edit(
        "  containers:", "  hostPID: no\n                containers:"
    )
    pod = template(kiln.convert())
    assert pod["spec"]["hostPID"] is False
    assert [pod["metadata"]["annotations"][k] for k in ("certified", "since", "support")] == [
        "no",
        "1.10",
        "",
    ]


def test_properties_are_added_to_the_annotation():
    kiln = Kiln().edit("owner: catalogue", """olm.properties: '[{"type": "a", "value": {"z": 1, "b": 2}}]'""")
    kiln.add("metadata/properties.yaml", "properties: [{type: b, value: {z: '>1', b: 2}}]")
    assert template(kiln.convert())["metadata"]["annotations"]["olm.properties"] == (
        '[{"type":"a","value":{"z":1,"b":2}},{"type":"b","value":{"b":2,"z":"\\u003e1"}}]'
    )


def test_the_certificate_replaces_the_pods_own():
    init = "  initContainers: [{name: a, volumeMounts: [{name: own-cert, mountPath: /c}]}, {name: b}]\n"
    pod = template(Kiln().edit("  containers:", f"{init}                containers:").convert())["spec"]
    assert [volume["name"] for volume in pod["volumes"]] == ["scratch", "webhook-cert", "apiservice-cert"]
    assert pod["volumes"][2]["secret"] == {
        "secretName": CERTIFICATE,
        "items": [{"key": "tls.crt", "path": "apiserver.crt"}, {"key": "tls.key", "path": "apiserver.key"}],
    }
    mounts = [
        {"name": "webhook-cert", "mountPath": "/tmp/k8s-webhook-server/serving-certs"},
        {"name": "apiservice-cert", "mountPath": "/apiserver.local.config/certificates"},
    ]
    assert pod["containers"][0]["volumeMounts"] == [{"name": "scratch", "mountPath": "/scratch"}, *mounts]
    assert pod["initContainers"] == [{"name": "a", "volumeMounts": mounts}, {"name": "b"}]


def test_a_bundle_without_webhooks_needs_no_certificate():
    objects = Kiln().edit("webhookdefinitions:", "unread:").convert()
    assert not {"Certificate", "Issuer", "Service"} & {data["kind"] for data in objects}
    assert [volume["name"] for volume in template(objects)["spec"]["volumes"]] == ["own-cert", "scratch"]
    assert "conversion" not in objects[0]["spec"]


def test_the_service_and_its_certificate():
    objects = Kiln().convert()
    assert only(objects, "Service")["spec"] == {
        "selector": {"app": "kiln"},
        "ports": [
            {"name": "443", "port": 443, "targetPort": 9443},
            {"name": "8443", "port": 8443, "targetPort": 8443},
        ],
    }
    spec = only(objects, "Certificate")["spec"]
    assert "kiln-manager-service.ops.svc" in spec["dnsNames"]
    assert (spec["secretName"], spec["duration"]) == (CERTIFICATE, "17520h0m0s")
    assert spec["issuerRef"] == {"name": only(objects, "Issuer")["metadata"]["name"]}


def test_a_selector_of_expressions_leaves_the_service_the_pods_labels():
    kiln = Kiln().edit("matchLabels: {app: kiln}", "matchExpressions: [{key: app, operator: Exists}]")
    assert only(kiln.convert(), "Service")["spec"]["selector"] == {"app": "kiln"}


def test_admission_webhooks():
    objects = Kiln().convert()
    validating = only(objects, "ValidatingWebhookConfiguration")
    assert validating["metadata"] == {"name": "check.kiln.example.com", "annotations": INJECTED}
    (check,) = validating["webhooks"]
    service = {"name": "kiln-manager-service", "namespace": "ops"}
    assert check["clientConfig"] == {"service": {**service, "path": "/check", "port": 443}}
    assert "namespaceSelector" not in check
    (fill,) = only(objects, "MutatingWebhookConfiguration")["webhooks"]
    assert fill == {
        "name": "fill.kiln.example.com",
        "admissionReviewVersions": ["v1"],
        "clientConfig": {"service": {**service, "port": 8443}},
        "objectSelector": {"matchLabels": {"glazed": "true"}},
        "reinvocationPolicy": "IfNeeded",
        "rules": [
            {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}
        ],
        "sideEffects": "NoneOnDryRun",
        "timeoutSeconds": 5,
    }


def test_a_conversion_webhook_goes_into_its_crd():
    crd = Kiln().convert()[0]
    assert crd["metadata"] == {"name": "firings.kiln.example.com", "annotations": INJECTED}
    assert "status" not in crd
    service = {"name": "kiln-manager-service", "namespace": "ops", "path": "/", "port": 443}
    assert crd["spec"]["conversion"] == {
        "strategy": "Webhook",
        "webhook": {"clientConfig": {"service": service}, "conversionReviewVersions": ["v1", "v1beta1"]},
    }


@pytest.mark.parametrize(
    ("kind", "written", "placed"),
    [
        ("Secret", "elsewhere", "ops"),
        ("ServiceMonitor", None, "ops"),
        ("PriorityClass", "elsewhere", None),
        ("ConsolePlugin", None, None),
        ("VerticalPodAutoscaler", "elsewhere", "elsewhere"),
        ("VerticalPodAutoscaler", None, "ops"),
    ],
)
def test_where_other_objects_go(kind, written, placed):
    objects = Kiln().add("manifests/extra.yaml", manifest(kind, namespace=written)).convert()
    assert only(objects, kind)["metadata"].get("namespace") == placed


def test_a_json_list_is_taken_apart():
    item = '{"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "one"}}'
    objects = Kiln().add("manifests/list.json", f'{{"kind": "List", "items": [{item}]}}').convert()
    assert only(objects, "Secret")["metadata"] == {"name": "one", "namespace": "ops"}
