"""Addons on the hub: once for each release, and once for each spoke."""

import json
from datetime import UTC, datetime

import pytest

from tests.project import CHART, block, manifest

EDGE = "mgmt/spokes/edge"
STACK = """
vars: {kubernetes: v1.32.1, workers: {machineDeployments: [{name: a}], machinePools: [{name: b}]}}
addons:
  images: {target: management, namespace: classes, manifests: [image.yaml.j2]}
  class: {target: management, namespace: classes, manifests: [class.yaml.j2], dependsOn: [images, capi]}
  cluster: {target: hub, manifests: [cluster.yaml.j2], dependsOn: [class]}
  cni: {namespace: cni, manifests: [cni.yaml], dependsOn: [cluster]}
"""
CAPI = "cluster.x-k8s.io/v1beta2"
TOPOLOGY = """\
spec:
  topology:
    classRef: {name: '${{ stack.id }}'}
    version: '${{ vars.kubernetes }}'
    workers: ${{ vars.workers }}
"""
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
    project.cluster(HUB + "prepare: {base: [1.0.0]}", "mgmt")
    assert "edge/cluster: the cluster is gone from the inventory; it is left running" in project.refused(
        code=3
    )


def test_a_release_stays_while_a_cluster_made_from_it_does(project):
    (project.root / "inventory/edge.yaml").unlink()
    said = project.refused("--allow-removal", "*/*", code=3)
    assert "give hub mgmt `prepare: {base: [1.0.0]}` while the Cluster exists" in said
    project.cluster(HUB + "prepare: {base: [1.0.0]}", "mgmt")
    follow(project, "other", "version: 2.0.0")
    project.run("render", "--allow-removal", "*/*")
    assert classes(project) == BOTH


def test_so_does_the_working_copy(project):
    project.stack(STACK)
    follow(project, "edge", "")
    project.run("render")
    held = classes(project)
    (project.root / "inventory/edge.yaml").unlink()
    assert "`prepare: {base: [working-copy]}`" in project.refused("--allow-removal", "*/*", code=3)
    project.cluster(HUB + "prepare: {base: [working-copy]}", "mgmt")
    project.run("render", "--allow-removal", "edge/*")
    assert classes(project) == held and len(held) == 2


@pytest.mark.parametrize(
    "text",
    [
        "hub: mgmt\nstacks: {base: !unset }",
        "hub: second\nstacks: {base: {version: 1.0.0}}",
        "hub: mgmt\nstacks: {base: {version: 1.0.1}}\naddons: {cluster: {paused: true}}",
    ],
)
def test_every_way_to_leave_a_cluster_behind_keeps_its_release(project, text):
    project.stack(STACK)
    project.run("release", "base", "1.0.1")
    project.cluster(HUB, "second")
    project.cluster(f"kubeconfig: {{namespace: fleet}}\n{text}", "edge")
    assert "`prepare: {base: [1.0.0]}`" in project.refused("--allow-removal", "*/*", code=3)
    project.cluster(HUB + "prepare: {base: [1.0.0]}", "mgmt")
    project.run("render", "--allow-removal", "*/*")


def test_a_retired_spoke_keeps_its_release(project):
    project.edit("inventory/edge.yaml", "hub:", "retired: true\nhub:")
    follow(project, "other", "version: 2.0.0")
    project.run("render", "--allow-removal", "*/*", code=None)
    assert "base-1-0-0-class" in classes(project)


def test_a_hub_that_goes_with_its_spokes_prunes_nothing(project):
    for name in ("mgmt", "edge", "other"):
        (project.root / f"inventory/{name}.yaml").unlink()
    project.cluster("stacks: {base: !unset }")
    project.run("render", "--allow-removal", "*/*")


@pytest.mark.parametrize("recorded", [True, False], ids=["state", "older-state"])
@pytest.mark.parametrize(
    ("key", "pool"), [("machineDeployments", "MachineDeployment a"), ("machinePools", "MachinePool b")]
)
def test_a_worker_pool_that_goes_needs_consent(project, key, pool, recorded):
    def pools(*names):
        follow(project, "edge", "version: 1.0.0")
        listed = json.dumps({key: [{"name": name} for name in names]})
        project.edit("inventory/edge.yaml", "hub:", f"vars: {{workers: {listed}}}\nhub:")

    pools(pool[-1], "new")
    project.run("render")
    if not recorded:
        state = json.loads((file := project.root / "rendered" / EDGE / ".stackgen.json").read_text())
        del state["addons"]["cluster"]["pools"]
        file.write_text(json.dumps(state))
    pools("new")
    said = project.refused(code=3)
    assert f"{pool} of Cluster fleet/edge" in said and "deletes its machines" in said
    project.run("render", "--allow-removal", "edge/cluster")


@pytest.mark.parametrize("text", ["kubernetes: '<1.34'\n", "addons: {more: {kubernetes: '<1.34', %s}}"])
def test_ranges_hold_for_the_version_that_a_stack_makes(project, text):
    project.stack(text % CHART if "%" in text else text, "extra")
    project.cluster("hub: mgmt\nstacks: {base: {version: 2.0.0}, extra: {}}", "new")
    project.run("validate")
    project.edit("inventory/new.yaml", "2.0.0", "3.0.0")
    assert "1.34.0" in project.refused()


def test_a_patch_version_cannot_go_back(project):
    project.stack(STACK.replace("v1.32.1", "v1.32.0"))
    project.run("release", "base", "1.0.1")
    follow(project, "edge", "version: 1.0.1")
    assert "stay on v1.32.1" in project.refused("--allow-removal", "*/*", code=3)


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


def test_a_rollback_cannot_lower_the_version(project, step):
    step()
    assert "can't go back" in project.run("rollout", "rollback", "base", code=3).stderr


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


def test_a_failed_upgrade_halts_where_it_would_roll_back(project, step):
    project.config("rollout: {onFailure: rollback, waves: [{name: all}]}")
    assert [step("edge/cluster") for _ in range(3)][-1] == "halted"
    assert b"v1.33.0" in project.tree()[f"{EDGE}/addons/cluster/manifests/cluster.yaml"]
