"""Addons on the hub: once for each release, and once for each spoke."""

import json
from datetime import UTC, datetime

import pytest

from tests.project import block, manifest

EDGE = "mgmt/spokes/edge"
STACK = """
vars: {kubernetes: v1.32.1}
addons:
  images: {target: management, namespace: classes, manifests: [image.yaml.j2]}
  class: {target: management, namespace: classes, manifests: [class.yaml.j2], dependsOn: [images, capi]}
  cluster: {target: hub, manifests: [cluster.yaml.j2], dependsOn: [class]}
  cni: {namespace: cni, manifests: [cni.yaml], dependsOn: [cluster]}
"""
CAPI = "cluster.x-k8s.io/v1beta2"
TOPOLOGY = "spec: {topology: {classRef: {name: '${{ stack.id }}'}, version: '${{ vars.kubernetes }}'}}"
HUB = "stacks: {base: !unset }\nprovides: [capi]\n"


@pytest.fixture
def project(project):
    project.stack(STACK)
    project.write("stacks/base/image.yaml.j2", manifest(name="'image-${{ stack.id }}'"))
    project.write("stacks/base/class.yaml.j2", manifest("ClusterClass", "'${{ stack.id }}'", api=CAPI))
    project.write(
        "stacks/base/cluster.yaml.j2", manifest("Cluster", "'${{ cluster.name }}'", api=CAPI, rest=TOPOLOGY)
    )
    project.write("stacks/base/cni.yaml", manifest())
    project.cluster(HUB, "mgmt")
    for version, kubernetes in (("1.0.0", "v1.32.1"), ("2.0.0", "v1.33.0"), ("3.0.0", "v1.34.0")):
        project.stack(STACK.replace("v1.32.1", kubernetes))
        project.run("release", "base", version)
    for name in ("edge", "other"):
        follow(project, name, "version: 1.0.0")
    project.run("render")
    return project


def follow(project, name, choice):
    project.cluster(f"hub: mgmt\nkubeconfig: {{namespace: fleet}}\nstacks: {{base: {{{choice}}}}}", name)


def classes(project):
    return [name for name in project.kustomizations("mgmt") if name.endswith("-class")]


def needs(kustomization):
    return [each["name"] for each in kustomization["spec"]["dependsOn"]]


def test_the_hub_holds_a_release_once_and_spokes_wait_for_it(project):
    hub, edge = project.kustomizations("mgmt"), project.kustomizations(EDGE)
    assert list(hub) == ["stackgen-spokes", "base-1-0-0-class", "base-1-0-0-images"]
    assert needs(hub["base-1-0-0-class"]) == ["stackgen", "base-1-0-0-images"]
    assert list(edge) == ["edge-stackgen-link", "edge-cluster", "edge-cni"]
    assert needs(edge["edge-cluster"]) == ["edge-stackgen", "base-1-0-0-class"]
    assert edge["edge-cluster"]["spec"]["dependsOn"][1]["namespace"] == "flux-system"
    assert "kubeConfig" not in edge["edge-cluster"]["spec"]
    assert project.run("graph", "edge").stdout.split()[2::2] == ["base-1-0-0-class", "cluster", "cni"]


def test_the_cluster_is_never_deleted(project):
    spec = project.kustomizations(EDGE)["edge-cluster"]["spec"]
    assert spec["deletionPolicy"] == "Orphan"
    assert "prune: disabled" in spec["patches"][0]["patch"]
    (project.root / "inventory/edge.yaml").unlink()
    assert "edge/cluster: the cluster is gone from the inventory; it is left running" in project.refused(
        code=3
    )


def test_releases_live_side_by_side_until_the_last_spoke_has_moved(project):
    follow(project, "edge", "version: 2.0.0")
    project.run("render")
    assert classes(project) == ["base-1-0-0-class", "base-2-0-0-class"]
    follow(project, "other", "version: 2.0.0")
    assert "no spoke uses base/1.0.0 any more" in project.refused(code=3)
    assert "other still needs" in project.refused("--cluster", "mgmt", "--allow-removal", "*/*", code=3)
    project.run("render", "--allow-removal", "mgmt/base-1-0-0-*")
    assert classes(project) == ["base-2-0-0-class"]


def test_a_release_is_prepared_before_any_spoke_moves(project):
    spokes = project.tree("rendered/mgmt/spokes")
    project.cluster(HUB + "prepare: {base: [2.0.0]}", "mgmt")
    project.run("render")
    assert classes(project) == ["base-1-0-0-class", "base-2-0-0-class"]
    assert project.tree("rendered/mgmt/spokes") == spokes
    assert "2.0.0" not in project.run("gc", "--keep", "1").output
    project.cluster(HUB + "prepare: {base: [9.0.0]}", "mgmt")
    assert "inventory/mgmt.yaml:5" in project.refused()


def test_a_spoke_that_is_rendered_ahead_of_its_hub_says_so(project):
    follow(project, "edge", "version: 2.0.0")
    assert "render --cluster mgmt" in project.run("render", "--cluster", "edge").stderr


def test_an_upgrade_cannot_skip_a_minor_or_go_back(project):
    follow(project, "edge", "version: 3.0.0")
    assert "move it to 1.33 first" in project.refused("--allow-removal", "*/*", code=3)
    follow(project, "edge", "version: 2.0.0")
    project.run("render")
    follow(project, "edge", "version: 1.0.0")
    assert "can't go back" in project.refused("--allow-removal", "*/*", code=3)


@pytest.fixture
def step(project, tmp_path):
    """Starts a rollout to 2.0.0. Each call reports all ready but the `failed` addons, and takes a step."""
    project.config("rollout: {waves: [{name: all, maxFailures: 1}]}")
    project.run("promote", "base", "1.0.0", "--channel", "stable")
    for name in ("edge", "other"):
        follow(project, name, "channel: stable")
    project.run("render")
    project.run("promote", "base", "2.0.0", "--channel", "stable")

    def addons(folder):
        return json.loads((project.root / "rendered" / folder / ".stackgen.json").read_text())["addons"]

    def take(*failed):
        clusters, time = [], datetime.now(UTC).isoformat()
        for name in ("edge", "other"):
            theirs = {key: x for key, x in addons("mgmt").items() if "2-0-0" in key}
            states = [
                {
                    "name": key,
                    "state": "failed" if f"{name}/{key}" in failed else "ready",
                    "digest": x["digest"],
                }
                for key, x in (addons(f"mgmt/spokes/{name}") | theirs).items()
            ]
            clusters.append({"name": name, "state": "ready", "addons": states})
        report = {"apiVersion": "stackgen/v1", "kind": "Report", "time": time, "clusters": clusters}
        (tmp_path / "report.json").write_text(json.dumps(report))
        project.run("rollout", "step", "--reports", tmp_path / "report.json", code=None)
        project.run("render", "--check")
        return project.json("rollout", "status", code=None)["rollouts"][0]["phase"]

    return take


BOTH = ["base-1-0-0-class", "base-2-0-0-class"]


def test_a_rollout_prepares_the_hub_and_clears_it_when_all_have_moved(project, step):
    assert classes(project) == BOTH
    assert [step(), step()] == ["running", "running"]
    assert classes(project) == BOTH
    assert step() == "finished"
    assert classes(project) == ["base-2-0-0-class"]


def test_a_spoke_that_did_not_pass_keeps_its_old_release_on_the_hub(project, step):
    assert [step("edge/cluster") for _ in range(4)][-1] == "finished"
    assert classes(project) == BOTH
    said = project.run("promote", "base", "3.0.0", "--channel", "stable", code=3).stderr
    assert "mgmt/base-1-0-0-class" in said


def test_a_management_addon_that_fails_fails_its_spokes(project, step):
    failed = ("edge/base-2-0-0-images", "other/base-2-0-0-images")
    assert [step(*failed) for _ in range(4)][-1] == "halted"
    assert classes(project) == BOTH


def test_a_paused_cluster_cannot_be_upgraded(project):
    project.edit(
        "inventory/edge.yaml", "{version: 1.0.0}}", "{version: 2.0.0}}\naddons: {cluster: {paused: true}}"
    )
    assert "resume the addon" in project.refused(code=3)


def test_only_the_hub_decides_on_a_management_addon(project):
    more = """
    opt: {target: management, namespace: x, manifests: [cni.yaml], when: cluster.labels.opt is defined}
    many: {target: management, namespace: x, manifests: [image.yaml.j2], each: '${{ vars.only_hub }}'}
    user: {namespace: user, manifests: [cni.yaml], when: has('opt')}
    """
    project.stack(STACK + block(more, 2))
    project.cluster(HUB + "vars: {only_hub: {a: 1}}", "mgmt")
    project.cluster("hub: mgmt\nlabels: {opt: x}", "new")
    project.group("spokes", "selector: opt\naddons: {opt: {paused: true}}")
    assert "group spokes doesn't match hub mgmt" in project.run("render").stderr
    assert "new-user" not in project.kustomizations("mgmt/spokes/new")
    assert "is off on hub mgmt" in project.run("explain", "new", "opt").stdout
    listed = {row["name"]: row["stacks"] for row in project.json("list", "addons")["addons"]}
    assert listed["base-many-a"] == ["base"] and "many" not in listed


def test_the_hub_sets_a_management_addon(project):
    project.cluster(HUB + "addons: {class: {flux: {kustomization: {metadata: {name: mine}}}}}", "mgmt")
    project.run("render", "--allow-removal", "*/*")
    assert "mine" in needs(project.kustomizations(EDGE)["edge-cluster"])
    assert "inventory/mgmt.yaml" in project.run("explain", "mgmt", "base-1-0-0-class", "flux").stdout
    assert "hub mgmt holds it, as base-1-0-0-class" in project.run("explain", "edge").stdout


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is applied on a hub, and the cluster has none"),
        ("hub: mgmt\naddons: {class: {paused: true}}", "put these settings on the hub"),
        ("hub: mgmt\naddons: {cni: {target: management}}", "only an addon's own stack"),
        ("hub: mgmt\naddons: {cni: {target: '${{ 1 }}'}}", "can't be an expression"),
    ],
)
def test_bad_targets(project, text, message):
    project.cluster(text, "new")
    assert message in project.refused()
