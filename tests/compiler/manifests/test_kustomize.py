"""Manifests build to the same objects after stackgen as before, and the guard knows which they are."""

import json
import os

import pytest

from tests.bed import files
from tests.compiler.manifests.kustomizations import HASH, RBAC, Maker, build
from tests.features.deep.charts import keep, pod, thing

SEEDS = range(int(os.environ.get("SEEDS", 24)))
HOME = "app"
KNOWN_TO_HAVE_NO_NAMESPACE = ("ClusterRoleBinding", "ClusterIssuer")


def expected(before):
    """Returns the objects with a namespace for each that had none."""
    for data in before:
        if data["kind"] != "ClusterRoleBinding":
            data["metadata"].setdefault("namespace", HOME)
    return sorted(before, key=name_of)


def name_of(data):
    metadata = data["metadata"]
    return "/".join(
        (data["apiVersion"].rpartition("/")[0], data["kind"], metadata.get("namespace", ""), metadata["name"])
    )


def guarded(data):
    metadata = {**data["metadata"], "name": HASH.sub("", data["metadata"]["name"])}
    if data["kind"] in KNOWN_TO_HAVE_NO_NAMESPACE:
        metadata.pop("namespace", None)
    return name_of({**data, "metadata": metadata})


def rendered(project, kustomize):
    said = project.run("render").stderr
    objects = build(kustomize, project.root / "rendered/dev/addons/app")
    assert isinstance(objects, list), objects
    return sorted(objects, key=name_of), said


@pytest.mark.parametrize("seed", SEEDS)
def test_random_kustomizations(project, kustomize, seed):
    maker = Maker(seed, kustomize, project.root / "stacks/base")
    resources, components, before = maker.make()
    listed = components + resources if seed % 2 else resources + components
    project.app("allowPlaintextSecrets: true", content=f"manifests: {json.dumps(listed)}")
    after, said = rendered(project, kustomize)
    before = expected(before)
    assert [*map(name_of, after)] == [*map(name_of, before)]
    knows = "stackgen can't know" not in said
    accounts = {
        (x["metadata"]["name"], x["metadata"]["namespace"]) for x in after if x["kind"] == "ServiceAccount"
    }
    for old, new in zip(before, after, strict=True):
        for was, now in zip(old.get("subjects", ()), new.get("subjects", ()), strict=True):
            if "namespace" not in was and "namespace" in now:
                meant = old["metadata"]["namespace"] if old["kind"] == "RoleBinding" else None
                assert now["namespace"] in (HOME, meant) or (now["name"], now["namespace"]) in accounts
                was["namespace"] = now["namespace"]
                if old["kind"] == "RoleBinding" and now["namespace"] == HOME != old["metadata"]["namespace"]:
                    # Only with that namespace can the binding see its account, whose new name then follows.
                    was["name"] = now["name"] if (now["name"], HOME) in accounts else was["name"]
            assert "namespace" in now or not knows or new["kind"] == "RoleBinding"
    assert after == before
    if knows:
        state = json.loads((project.root / "rendered/dev/.stackgen.json").read_text())
        assert state["addons"]["app"]["objects"] == sorted(map(guarded, after))
    else:
        assert maker.used & {"replacement", "transformer_plugin"}


def binding(*names):
    subjects = [{"kind": "ServiceAccount", "name": name} for name in names]
    return thing(f"{RBAC}/v1", "ClusterRoleBinding", "b", subjects=subjects)


@pytest.mark.parametrize(
    ("config", "own", "account"),
    [
        ({"namespace": "agents"}, {}, ("agent", "agents")),
        ({}, {"namespace": "agents"}, ("agent", "agents")),
        ({"namePrefix": "x-"}, {}, ("x-agent", HOME)),
    ],
)
def test_a_subject_follows_its_account_and_any_other_takes_the_addons(
    project, kustomize, config, own, account
):
    tree = {
        "a.yaml": {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "agent", **own}},
        "b.yaml": binding("agent", "from-the-chart"),
    }
    keep(project, {**tree, "kustomization.yaml": {"resources": [*tree], **config}}, "k")
    keep(
        project,
        {"c.yaml": {**thing("v1", "ConfigMap", "c"), "metadata": {"name": "c", "namespace": HOME}}},
        ".",
    )
    project.app(content="manifests: [k, c.yaml]")
    (subjects,) = (data["subjects"] for data in rendered(project, kustomize)[0] if "subjects" in data)
    assert [(x["name"], x["namespace"]) for x in subjects] == [account, ("from-the-chart", HOME)]


def test_the_guard_sees_a_name_that_a_replacement_changes(project):
    def name_it(name):
        source = {"kind": "ConfigMap", "fieldPath": "data.claim"}
        config = {
            "resources": ["claim.yaml"],
            "configMapGenerator": [{"name": "names", "literals": [f"claim={name}"]}],
            "replacements": [{"source": source, "targets": [{"select": {"kind": "PersistentVolumeClaim"}}]}],
        }
        keep(
            project,
            {"claim.yaml": thing("v1", "PersistentVolumeClaim", "x"), "kustomization.yaml": config},
            "k",
        )

    project.app(content="manifests: [k]")
    name_it("old")
    assert "warning" not in project.run("render").stderr
    name_it("new")
    assert "PersistentVolumeClaim app/old leaves the addon" in project.refused(code=3)


@pytest.mark.parametrize(
    ("field", "knows"),
    [("workers.machineDeployments.0.name", False), ("workers.machineDeployments.[name=a].class", True)],
)
def test_the_guard_says_that_it_cannot_know_a_pool_that_a_replacement_names(project, field, knows):
    topology = {"version": "v1.34.0", "workers": {"machineDeployments": [{"name": "a", "class": "c"}]}}
    cluster = thing("cluster.x-k8s.io/v1beta2", "Cluster", "edge", spec={"topology": topology})
    target = {"select": {"kind": "Cluster"}, "fieldPaths": [f"spec.topology.{field}"]}
    config = {"resources": ["c.yaml"], "replacements": [{"sourceValue": "b", "targets": [target]}]}
    keep(project, {"c.yaml": cluster, "kustomization.yaml": config}, "k")
    project.app(content="manifests: [k]")
    assert ("stackgen can't know" in project.run("render").stderr) is not knows


def test_a_state_that_named_the_same_files_otherwise_needs_no_consent(project):
    keep(project, {"claim.yaml": thing("v1", "PersistentVolumeClaim", "new")}, ".")
    project.app(content="manifests: [claim.yaml]")
    project.run("render")
    project.edit("rendered/dev/.stackgen.json", "/app/new", "/app/old")
    project.run("render")


@pytest.mark.parametrize("settings", ["", "paused: true"])
def test_nor_does_it_when_the_addon_changes_too(project, settings):
    keep(project, {"claim.yaml": thing("v1", "PersistentVolumeClaim", "new")}, ".")
    project.app(settings, content="manifests: [claim.yaml]")
    project.run("render")
    project.edit("rendered/dev/.stackgen.json", "/app/new", "/app/old")
    project.app(f"{settings}\nnamespaceMetadata: {{labels: {{a: b}}}}", content="manifests: [claim.yaml]")
    project.run("render")


def test_output_that_was_edited_by_hand_does_not_correct_the_state(project):
    keep(project, {"claim.yaml": thing("v1", "PersistentVolumeClaim", "old")}, ".")
    project.app(content="manifests: [claim.yaml]")
    project.run("render")
    for folder in ("stacks/base", "rendered/dev/addons/app/manifests"):
        project.edit(f"{folder}/claim.yaml", "old", "new")
    assert "PersistentVolumeClaim app/old leaves the addon" in project.refused(code=3)


def test_every_container_of_a_patched_pod_is_mirrored(project):
    patch = thing("v1", "Pod", "p", spec={"containers": [{"name": "main", "args": ["a"]}]})
    config = {"resources": ["pod.yaml"], "patches": [{"patch": json.dumps(patch)}]}
    keep(project, {"pod.yaml": pod("p", "example.com/a:1"), "kustomization.yaml": config}, "k")
    project.app(content="manifests: [k]")
    project.config("mirrors: {example.com: inner.example}")
    project.run("render")
    assert project.kustomizations()["app"]["spec"]["images"] == [
        {"name": "example.com/a", "newName": "inner.example/a"}
    ]


SEALED = b"a=ENC[AES256_GCM,data:AA==]\nsops_mac=ENC[AES256_GCM,data:AA==]\n"
PLUGIN = "apiVersion: builtin\nkind: SecretGenerator\nmetadata: {name: a}\nenvs: [a.env]\n"


@pytest.mark.parametrize(
    ("key", "config", "decrypted"),
    [
        ("resources", {"secretGenerator": [{"name": "a", "envs": ["a.env"]}]}, True),
        ("bases", {"secretGenerator": [{"name": "a", "files": ["a.env"]}]}, True),
        ("bases", {"secretGenerator": [{"name": "a", "envs": ["a.env"]}]}, False),
        ("resources", {"secretGenerator": [{"name": "a", "env": "a.env"}]}, False),
        ("resources", {"configMapGenerator": [{"name": "a", "envs": ["a.env"]}]}, False),
        ("resources", {"configMapGenerator": [{"name": "a", "files": ["a.env"]}]}, False),
        ("resources", {"generators": [PLUGIN]}, False),
    ],
)
def test_a_sops_file_must_be_where_flux_decrypts_it(project, key, config, decrypted):
    tree = {"kustomization.yaml": {key: ["base"]}, "base/kustomization.yaml": config, "base/a.env": SEALED}
    files.write(project.root / "stacks/base/k", tree)
    project.app(content="manifests: [k]")
    said = project.run("render", code=0 if decrypted else 2).stderr
    assert ("Flux would never decrypt it here" in said) is not decrypted
