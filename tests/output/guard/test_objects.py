"""Single manifests that leave, move or are renamed, and steps of version that are too big."""

import json
import subprocess

import pytest
import yaml

from tests.project import CHART, manifest

CLAIM = manifest("PersistentVolumeClaim", "data")
KEPT = CLAIM.replace("}", ", annotations: {kustomize.toolkit.fluxcd.io/prune: disabled}}")
DATABASE = manifest("Cluster", "db", api="postgresql.cnpg.io/v1")


def start(project, content, settings=""):
    project.write("stacks/base/it.yaml", content)
    project.write("stacks/base/rest.yaml", manifest())
    project.app(settings, content="manifests: [rest.yaml, it.yaml]")
    project.run("render")


def drop(project):
    project.edit("stacks/base/stack.yaml", ", it.yaml", "")


@pytest.mark.parametrize(
    ("content", "settings", "kinds", "said"),
    [
        (manifest("PersistentVolume"), "", "", "its data may go"),
        (manifest("StatefulSet", api="apps/v1"), "", "", "empty volumes"),
        (manifest("MachineDeployment", api="cluster.x-k8s.io/v1beta2"), "", "", "deletes its machines"),
        (manifest("Service", rest="spec: {type: LoadBalancer}"), "", "", "address is given up"),
        (DATABASE, "protect: true", "", "its operator may delete"),
        (DATABASE, "", "Cluster.postgresql.cnpg.io", "Cluster app/db leaves"),
        (manifest("ServiceAccount"), "", "ServiceAccount", "ServiceAccount app/one leaves"),
        (manifest("Service", rest="spec: {type: NodePort}"), "", "", None),
        (DATABASE, "", "Cluster.example.com", None),
        (manifest("Ingress", api="networking.k8s.io/v1"), "protect: true", "", None),
        (KEPT, "", "", None),
    ],
)
def test_which_kinds_need_consent(project, content, settings, kinds, said):
    project.config(f"guard: {{kinds: [{kinds}]}}")
    start(project, content, settings)
    drop(project)
    if said:
        message = project.refused(code=3)
        assert said in message and "prune: disabled` in an earlier commit" in message
    else:
        assert project.json("render")["clusters"][0]["removals"] == []


def test_a_kind_that_is_none(project):
    project.config("guard: {kinds: [apps/deployments]}")
    assert "stackgen.yaml:4" in project.refused()


def test_pruning_that_is_switched_on_with_the_removal(project):
    start(project, CLAIM, "flux: {kustomization: {spec: {prune: false}}}")
    project.app(content="manifests: [rest.yaml]")
    assert "PersistentVolumeClaim app/data leaves" in project.refused(code=3)


@pytest.mark.parametrize("rest", ["manifests: [rest.yaml]", "manifests: [rest.yaml], enabled: false"])
def test_a_move_to_another_addon(project, rest):
    moved = f"addons: {{app: {{namespace: app, {rest}}}, new: {{namespace: app, manifests: [it.yaml]}}}}"
    start(project, CLAIM)
    project.stack(moved)
    assert "PersistentVolumeClaim app/data moves from app to new" in project.refused(code=3)
    start(project, KEPT)
    project.stack(moved)
    assert "move" not in project.run("render").stderr


def test_other_kinds_that_move_get_a_warning(project):
    start(project, manifest("ServiceAccount"))
    project.stack(
        "addons: {app: {namespace: app, manifests: [rest.yaml]}, b: {namespace: app, manifests: [it.yaml]}}"
    )
    assert "what moves to b before it is made again: ServiceAccount app/one" in project.run("render").stderr


@pytest.mark.parametrize("neighbour", ["manifests: [rest.yaml]", CHART])
def test_a_namespace_takes_its_other_addons_along(project, neighbour):
    project.write("stacks/base/it.yaml", manifest("Namespace", "data"))
    project.write("stacks/base/rest.yaml", manifest())
    project.stack(f"""
        addons:
          app: {{manifests: [it.yaml]}}
          db: {{namespace: data, protect: true, {neighbour}}}
          elsewhere: {{namespace: other, {neighbour}}}
    """)
    project.run("render")
    project.cluster("addons: {app: {enabled: false}}")
    message = project.refused(code=3)
    assert "dev/db: its Namespace data is deleted" in message and "elsewhere" not in message
    project.run("render", "--allow-removal", "dev/db")


def builtin(kind, **settings):
    plugin = {"apiVersion": "builtin", "kind": kind, "metadata": {"name": "x"}, **settings}
    return {"transformers": [yaml.safe_dump(plugin)]}


TARGET = {"kind": "PersistentVolumeClaim"}
RENAME = {"target": TARGET, "options": {"allowNameChange": True}, "patch": manifest(TARGET["kind"], "NAME")}
FROM_GENERATOR = {
    "source": {"kind": "ConfigMap", "name": "names", "fieldPath": "data.claim"},
    "targets": [
        {"select": TARGET, "fieldPaths": ["metadata.name"], "options": {"delimiter": "-", "index": 1}}
    ],
}
BY_VALUE = {"sourceValue": "NAME", "targets": [{"select": TARGET}]}
NAMED = [{"path": "metadata/name"}]


@pytest.mark.parametrize(
    "renaming",
    [
        {"patches": [RENAME]},
        {
            "configMapGenerator": [{"name": "names", "literals": ["claim=NAME"]}],
            "replacements": [FROM_GENERATOR],
        },
        builtin("ReplacementTransformer", replacements=[BY_VALUE]),
        builtin("PatchTransformer", **RENAME),
        builtin("PrefixSuffixTransformer", prefix="NAME-", fieldSpecs=NAMED),
        builtin("SuffixTransformer", suffix="-NAME", fieldSpecs=NAMED),
        builtin("NamespaceTransformer", metadata={"name": "x", "namespace": "NAME"}),
    ],
)
def test_whatever_kustomize_renames_is_followed(project, kustomize, renaming):
    folder, text = "stacks/base/overlay", json.dumps({"resources": ["it.yaml"], **renaming})
    project.write(f"{folder}/it.yaml", manifest("PersistentVolumeClaim", "data", "app"))
    project.write(f"{folder}/kustomization.yaml", text.replace("NAME", "one"))
    project.app(content="manifests: [overlay]")
    project.run("render")
    built = yaml.safe_load_all(subprocess.check_output([kustomize, "build", project.root / folder]))
    [real] = [each["metadata"] for each in built if each["kind"] == TARGET["kind"]]
    project.write(f"{folder}/kustomization.yaml", text.replace("NAME", "two"))
    assert f"PersistentVolumeClaim {real['namespace']}/{real['name']} leaves" in project.refused(code=3)


@pytest.mark.parametrize("newer", ["{version: 2.0.0}", "{}"])
def test_an_older_releases_enabled_false_is_no_consent(project, newer):
    project.app("enabled: false")
    project.run("release", "base", "1.0.0")
    project.app()
    project.run("release", "base", "2.0.0")
    project.cluster(f"stacks: {{base: {newer}}}")
    project.run("render")
    project.cluster("stacks: {base: {version: 1.0.0}}")
    assert "older `enabled: false` (stack base)" in project.refused(code=3)
    project.app("enabled: false")
    project.run("release", "base", "3.0.0")
    project.cluster(f"stacks: {{base: {newer.replace('2.', '3.')}}}")
    project.run("render")


@pytest.mark.parametrize(
    ("change", "refused"),
    [
        ("chart: {version: 1.6.9}", False),
        ("chart: {version: 1.4.0}", False),
        ("chart: {version: 2.0.3}", False),
        ("chart: {version: 1.7.0}, maxMinorStep: 2", False),
        ("chart: {version: 1.5.1}, paused: true", False),
        ("chart: {version: 1.7.0}", True),
        ("chart: {version: 1.3.0}", True),
        ("chart: {version: 2.1.0}", True),
        ("chart: {version: 1.6.0}, paused: true", True),
    ],
)
def test_max_minor_step(project, change, refused):
    project.app("maxMinorStep: 1", content=CHART.replace("1.0.0", "1.5.0"))
    project.run("render")
    project.cluster(f"addons: {{app: {{{change}}}}}")
    if refused:
        assert "its maxMinorStep is 1" in project.refused("--allow-removal", "*/*", code=3)
    else:
        project.run("render")
