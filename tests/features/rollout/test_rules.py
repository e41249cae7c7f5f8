"""What a rollout holds to, whatever else happens in the repository."""

import pytest

from stackgen.model.inputs.signals import stamp
from tests.features.rollout.subscribed import CLUSTERS
from tests.project import CHART

UNDO = "onFailure: rollback"
TENANTS = "\npolicies: {inventory/blue: {selector: ring=canary, ownAddons: {'blue-*': [values, chart]}}}"


def other(fleet, version, text=f"t: {{{CHART}}}", code=0):
    """Promote a release of a second stack, which every cluster follows."""
    fleet.stack(f"addons: {{{text}}}", name="other")
    fleet.run("release", "other", version)
    said = fleet.run("promote", "other", version, "--channel", "stable", code=code)
    fleet.group("other", "stacks: {other: {channel: stable}}")
    return said


@pytest.fixture
def two(fleet):
    fleet.waves(top=UNDO)
    other(fleet, "1.0.0", f"t: {{{CHART}}}, old: {{{CHART}}}")
    fleet.run("render")
    return fleet


def phases(fleet):
    return {each["stack"]: each["phase"] for each in fleet.json("rollout", "status")["rollouts"]}


def test_progress_and_approvals_count_only_for_their_release(fleet):
    fleet.waves(prod="approval: true")
    fleet.ship("2.0.0")
    fleet.commit()
    fleet.git("switch", "--create", "pr")
    fleet.ship("3.0.0")
    fleet.commit()
    fleet.git("switch", "main")
    fleet.step("--commit")
    fleet.step("--commit")
    fleet.run("rollout", "approve", "--commit")
    fleet.git("merge", "pr")
    assert fleet.step() == ["canary moved"]
    assert fleet.step() == ["canary passed"]
    assert fleet.status()["waitingFor"] == "approval of wave prod"


def test_a_stale_step_leaves_no_cluster_on_a_held_release(fleet):
    fleet.ship("2.0.0")
    fleet.step()
    fleet.run("rollout", "rollback")
    fleet.edit(
        "rollouts/base.yaml", 'prod-1: {release: "1.0.0"}', 'prod-1: {release: "2.0.0", previous: "1.0.0"}'
    )
    fleet.run("render")
    assert fleet.step(code=1) == ["prod-1 returned"]
    assert fleet.on("2.0.0") == []


def test_a_rollback_passes_over_a_release_that_failed(fleet):
    fleet.ship("2.0.0")
    fleet.step()
    fleet.step()
    fleet.step(prod_1="failed", code=1)
    fleet.ship("3.0.0")
    fleet.step()
    fleet.run("gc", "--keep", "1")
    fleet.step(canary="failed", code=1)
    fleet.run("rollout", "rollback")
    assert fleet.on("1.0.0") == list(CLUSTERS)


def test_a_rollback_removes_only_what_its_rollout_added(two):
    other(two, "2.0.0")
    two.ship("2.0.0", f"  old:\n    {CHART}\n  new:\n    {CHART}")
    assert two.step() == ["canary moved"] * 2
    said = two.run("rollout", "rollback", "base", code=3).stderr
    assert "canary/old" in said and "canary/new" not in said


def test_a_failure_halts_when_the_rollback_cannot_be_rendered(fleet):
    fleet.waves(top=UNDO)
    fleet.ship("2.0.0", f"  operator:\n    {CHART}")
    fleet.step()
    fleet.cluster(
        f"labels: {{ring: canary}}\naddons: {{mine: {{{CHART}, dependsOn: [operator]}}}}", name="canary"
    )
    fleet.run("render")
    assert fleet.step(broken=["canary/app"], code=2) == ["canary failed", "halted", "blocked"]
    assert fleet.step(code=1) == []
    assert "It can't roll back: canary: 'mine' depends on 'operator'" in fleet.status()["reason"]


@pytest.mark.parametrize(
    ("path", "text", "phase"),
    [
        ("inventory/new.yaml", "kind: Cluster\nname: new\nlables: {}", "rolled-back"),
        ("inventory/prod-1.yaml", "kind: Cluster\nname: prod-1\nlables: {}", "rolled-back"),
        ("rollouts/other.yaml", "<<<<<<< a\n=======\n>>>>>>> b\n", "rolled-back"),
        ("inventory/all.yaml", "{", "halted"),
        ("stackgen.lock", "{", "halted"),
    ],
)
def test_a_failure_is_recorded_whatever_is_broken(two, path, text, phase):
    two.ship("2.0.0")
    two.step()
    two.write(path, text)
    assert "canary failed" in two.step(broken=["canary/app"], code=2)
    assert two.json("rollout", "status", "base")["rollouts"][0]["phase"] == phase
    assert two.releases()["canary"] == ("1.0.0" if phase == "rolled-back" else "2.0.0")


def test_a_broken_working_copy_stops_no_rollout(two):
    two.ship("2.0.0")
    two.stack("addons: {", name="other")
    assert two.step() == ["canary moved"]


def test_a_refused_rollout_stops_no_other(two):
    two.ship("2.0.0")
    other(two, "2.0.0")
    assert two.step(code=3) == ["canary moved", "blocked"]
    assert "canary/old" in two.json("rollout", "status", "other")["rollouts"][0]["reason"]
    assert "canary returned" in two.step(broken=["canary/app"], code=3)
    assert phases(two) == {"base": "rolled-back", "other": "running"}


def test_a_rollout_waits_for_a_dependency_that_another_is_bringing(two):
    two.app("dependsOn: [new]")
    two.run("release", "base", "2.0.0")
    promote = "promote", "base", "2.0.0", "--channel", "stable"
    assert "can't render this release" in two.run(*promote, code=2).stderr
    other(two, "2.0.0", f"t: {{{CHART}}}, old: {{{CHART}}}, new: {{{CHART}}}")
    two.run("rollout", "pause")
    two.run(*promote)
    assert two.step() == ["blocked"]
    assert "waits for other/stable to 2.0.0" in two.status()["reason"]
    two.run("rollout", "resume")
    assert two.step() == ["canary moved"] * 2


def test_one_stacks_failure_does_not_roll_back_another(two):
    two.ship("2.0.0")
    other(two, "2.0.0", f"t: {{{CHART}, values: {{a: 1}}}}, old: {{{CHART}}}")
    two.step()
    two.step(broken=["canary/t"], code=1)
    assert phases(two) == {"base": "running", "other": "rolled-back"}


@pytest.mark.parametrize(
    ("text", "how"),
    [
        ("labels: {ring: prod}", "now in wave prod, not canary"),
        ("labels: {ring: Canary}", "no longer in any wave"),
        ("labels: {ring: canary}\nstacks: {base: !unset }", "no longer on the channel"),
        ("labels: {ring: canary}\nretired: true", "retired or removed before passing"),
        ("labels: {ring: canary}\nkubernetes: 1.20", "2.0.0 needs Kubernetes >=1.30, not 1.20"),
    ],
)
def test_a_cluster_that_falls_out_halts_the_rollout(fleet, text, how):
    fleet.waves(top=UNDO)
    fleet.ship("2.0.0", "kubernetes: '>=1.30'")
    fleet.step()
    fleet.cluster(text, name="canary")
    assert fleet.step(code=1)[-1] == "halted"
    assert fleet.status()["reason"] == f"canary fell out: {how}"
    fleet.cluster("labels: {ring: canary}", name="canary")
    fleet.run("render")
    assert fleet.on("2.0.0") == ["canary"]
    fleet.run("rollout", "resume")
    fleet.finish()


def test_no_wave_opens_while_the_canary_is_leaving_the_channel(fleet):
    fleet.cluster("labels: {ring: canary}\nstacks: {base: {version: 1.0.0}}", name="canary")
    fleet.ship("2.0.0")
    assert fleet.step() == ["blocked"]
    fleet.run("render")
    assert fleet.step() == ["prod-1 moved", "prod-2 moved"]


def test_resume_accepts_a_cluster_where_it_now_is(fleet):
    fleet.ship("2.0.0")
    fleet.cluster("labels: {ring: canary}", name="prod-3")
    assert fleet.step(code=1) == ["halted"]
    fleet.run("rollout", "resume")
    fleet.finish()


def test_an_empty_wave_under_strict_stops_moves_but_no_rollback(fleet):
    fleet.ship("2.0.0")
    fleet.step()
    fleet.waves(top=f"{UNDO}\n  strict: true")
    fleet.edit(
        "stackgen.yaml", "    - {name: prod", "    - {name: mid, selector: ring=mid}\n    - {name: prod"
    )
    assert fleet.step(code=2) == ["canary passed", "blocked"]
    assert "canary returned" in fleet.step(canary="failed", code=1)


def test_a_step_says_what_it_carries_and_never_what_strict_refuses(fleet):
    fleet.ship("2.0.0")
    fleet.group("more", "addons: {app: {values: {more: 1}}}")
    assert fleet.step() == ["canary moved", "canary carried"]
    fleet.group("more", "addons: {app: {values: {more: 2}}}")
    fleet.waves(top="strict: true")
    assert fleet.step(code=3) == ["canary passed", "blocked"]
    assert "more" not in fleet.release(cluster="prod-1")["spec"]["values"]
    fleet.run("render", "-l", "ring=canary")
    fleet.run("render", "-l", "ring=prod")
    assert fleet.step() == ["prod-1 moved", "prod-2 moved"]


def test_a_step_for_one_stack_delivers_no_release_of_another(two):
    two.ship("2.0.0")
    other(two, "2.0.0", f"t: {{{CHART}, values: {{a: 1}}}}, old: {{{CHART}}}")
    two.edit("rollouts/other.yaml", 'canary: {release: "1.0.0"', 'canary: {release: "2.0.0"')
    assert two.step("base") == ["canary moved"]
    assert two.releases("other")["canary"] == "1.0.0"


@pytest.mark.parametrize(("choice", "code"), [("{}", 3), ("{version: 1.0.0}", 0)])
def test_strict_sees_clusters_leave_their_channel(fleet, choice, code):
    fleet.waves(top="strict: true")
    fleet.edit("inventory/all.yaml", "{channel: stable}", choice)
    fleet.run("render", code=code)


@pytest.fixture
def soaking(fleet):
    """The canary has a neighbour, a tenant's addon and one that was failing, and has moved to 2.0.0."""
    fleet.waves(canary="soak: 30m", top=UNDO + TENANTS)
    fleet.group("more", f"addons: {{near: {{{CHART}}}, sick: {{{CHART}}}}}")
    fleet.write("inventory/blue/c.yaml", f"kind: Cluster\nname: canary\naddons: {{blue-app: {{{CHART}}}}}")
    (fleet.root / "inventory/canary.yaml").unlink()
    fleet.write("inventory/canary.csv", "name,labels.ring\ncanary,canary")
    fleet.run("render")
    fleet.ship("2.0.0")
    fleet.step(broken=["canary/sick"])
    assert fleet.step(broken=["canary/sick"]) == ["canary soaking"]
    return fleet


def test_a_release_answers_for_the_neighbours_that_were_fine(soaking):
    assert soaking.step(broken=["canary/sick", "canary/blue-app"]) == []
    assert soaking.step(broken=["canary/near"], code=1)[-1] == "canary returned"
    soaking.ship("3.0.0")
    soaking.step(broken=["canary/near"])  # it has not recovered, and so is still watched
    assert soaking.step(broken=["canary/near"], code=1)[-1] == "canary returned"


def test_a_release_does_not_answer_for_later_changes(soaking):
    soaking.edit("inventory/group-more.yaml", "near: {", "app: {values: {x: 1}}, near: {values: {x: 1}, ")
    soaking.run("render")
    assert soaking.step(broken=["canary/near"]) == []
    assert soaking.step(broken=["canary/app"], code=1) == ["canary failed", "halted"]
    assert "another change's doing" in soaking.status()["reason"]


def test_after_passing_only_its_own_addons_count(soaking):
    soaking.wait(31)
    assert soaking.step()[0] == "canary passed"
    assert "canary failed" not in soaking.step(broken=["canary/near"])
    assert "rolled-back" in soaking.step(broken=["canary/app"], code=1)


def test_a_crash_between_two_looks_restarts_the_soak_until_the_deadline(soaking):
    for minutes, expected, code in (
        (31, "canary soaking", 0),
        (20, "canary soaking", 0),
        (20, "canary failed", 1),
    ):
        soaking.wait(minutes - 1)
        crash = {"disrupted": stamp(soaking.time)}
        soaking.wait(1)
        assert soaking.step(more=crash, code=code)[0] == expected


def test_status_says_when_workloads_are_unchecked(fleet):
    fleet.reported = {}
    fleet.ship("2.0.0")
    fleet.step()
    assert fleet.step()[0] == "canary passed"
    assert "The workloads of canary are unchecked" in fleet.run("rollout", "status").stdout
