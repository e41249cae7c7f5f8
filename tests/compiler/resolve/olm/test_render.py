"""An addon with `format: registry-v1`, through the command line."""

import subprocess

import pytest
import yaml

from tests.compiler.resolve.olm.kiln import CSV, Kiln, of_kind, only
from tests.project import CHART, manifest

OUTPUT = "addons/kiln/manifests/bundle.yaml"
NEEDS = "dependsOn: [cert-manager]"


def install(project, kiln, settings=NEEDS, other=f"cert-manager: {{namespace: certs, {CHART}}}"):
    for path, text in kiln.texts.items():
        project.write(f"stacks/base/kiln/{path}", text.encode())
    addon = f"format: registry-v1, namespace: ops, manifests: [kiln], {settings}"
    project.stack(f"addons:\n  kiln: {{{addon}}}\n  {other}")


def built(project, kustomize):
    folder = project.root / "rendered/dev/addons/kiln"
    done = subprocess.run([kustomize, "build", folder], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return list(yaml.safe_load_all(done.stdout))


def test_the_bundle_becomes_one_file(project):
    install(project, Kiln())
    assert "warning" not in project.run("render").stderr
    assert project.documents(OUTPUT) == Kiln().convert()
    first = project.tree()
    project.run("render")
    assert project.tree() == first


def test_kustomize_leaves_roles_in_the_watched_namespaces(project, kustomize):
    install(project, Kiln().modes("Multi"), f"{NEEDS}, watchNamespaces: [a, b]")
    project.run("render")
    objects = built(project, kustomize)
    assert [role["metadata"]["namespace"] for role in of_kind(objects, "Role")] == ["a", "b"]
    assert {binding["subjects"][0]["namespace"] for binding in of_kind(objects, "RoleBinding")} == {"ops"}
    assert [n["metadata"]["name"] for n in of_kind(project.documents("root/addons.yaml"), "Namespace")] == [
        "certs",
        "ops",
    ]
    assert "targetNamespace" not in project.kustomizations()["kiln"]["spec"]


def test_a_changed_bundle_changes_the_output(project):
    install(project, Kiln())
    project.run("render")
    install(project, Kiln().edit("kiln:1.2.0", "kiln:1.3.0").edit("kiln.v1.2.0", "kiln.v1.3.0"))
    project.run("render")
    pod = only(project.documents(OUTPUT), "Deployment")["spec"]["template"]["spec"]
    assert pod["containers"][0]["image"].endswith(":1.3.0")


def test_each_cluster_may_watch_its_own_namespace(project):
    install(project, Kiln().modes("Single"), NEEDS + ", watchNamespaces: ['${{ cluster.name }}']")
    project.cluster(name="prod")
    project.run("render")
    for cluster in ("dev", "prod"):
        assert only(project.documents(OUTPUT, cluster), "Role")["metadata"]["namespace"] == cluster


def test_webhooks_need_cert_manager(project):
    install(project, Kiln(), settings="")
    assert "dependsOn: [cert-manager]" in project.refused()


@pytest.mark.parametrize("way", ["capability", "cluster", "no webhooks"])
def test_other_ways_to_do_without_an_addon_named_cert_manager(project, way):
    kiln = Kiln().edit("webhookdefinitions:", "unread:") if way == "no webhooks" else Kiln()
    if way == "capability":
        install(project, kiln, other=f"pki: {{namespace: pki, provides: [cert-manager], {CHART}}}")
    else:
        install(project, kiln, settings="", other="")
    if way == "cluster":
        project.cluster("provides: [cert-manager]")
    project.run("render")
    assert project.documents(OUTPUT) == kiln.convert()


def test_refusals_come_together_with_their_lines(project):
    kiln = Kiln().edit("apiGroups: ['']", "apiGroups: ['*']").add("manifests/pod.yaml", manifest("Pod"))
    install(project, kiln)
    said = project.refused()
    line = kiln.texts[CSV].partition("apiGroups: ['*']")[0].count("\n") + 1
    assert f"stacks/base/kiln/manifests/csv.yaml:{line}:" in said
    assert "stacks/base/kiln/manifests/pod.yaml:2:" in said


def test_a_folder_that_is_no_bundle_is_refused_at_the_addon(project):
    kiln = Kiln()
    kiln.texts = {"one.yaml": manifest()}
    install(project, kiln)
    said = project.refused()
    assert "not an operator bundle" in said
    assert "stacks/base/stack.yaml:2:" in said


def test_an_empty_list_of_namespaces_is_refused(project):
    install(project, Kiln(), f"{NEEDS}, watchNamespaces: []")
    assert "watchNamespaces" in project.refused()


def test_a_plaintext_secret_needs_consent(project):
    kiln = Kiln().add("manifests/secret.yaml", manifest("Secret", rest="stringData: {a: b}"))
    install(project, kiln)
    assert "allowPlaintextSecrets" in project.refused()
    install(project, kiln, f"{NEEDS}, allowPlaintextSecrets: true")
    project.run("render")
    assert only(project.documents(OUTPUT), "Secret")["stringData"] == {"a": "b"}


def test_patches_reach_the_converted_objects(project):
    patch = (
        "{apiVersion: apps/v1, kind: Deployment, metadata: {name: %s, namespace: ops}, spec: {replicas: 2}}"
    )
    install(project, Kiln(), f"{NEEDS}, patches: [{{patch: {patch % 'kiln.manager'}}}]")
    project.run("render")
    (entry,) = project.kustomizations()["kiln"]["spec"]["patches"]
    assert yaml.safe_load(entry["patch"])["spec"] == {"replicas": 2}
    install(project, Kiln(), f"{NEEDS}, patches: [{{patch: {patch % 'other'}}}]")
    assert "matches none" in project.refused()
