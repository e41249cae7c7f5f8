"""The fleet's scope with hubs, channels, narrowed renders, an output branch, `plan` and `verify`."""

import json

import pytest
import yaml

from stackgen.model import report
from tests.project import CHART, Project, manifest


def with_hub(fleet, managed=""):
    """The hub is in the last wave, and its spokes are in both."""
    fleet.cluster("labels: {ring: prod}\nstacks: {base: !unset }", "mgmt")
    fleet.cluster(f"labels: {{ring: canary}}\nhub: mgmt\n{managed}", "edge-a")
    fleet.cluster(f"labels: {{ring: prod}}\nhub: mgmt\n{managed}", "edge-b")


def release(fleet, version):
    fleet.write("stacks/machines/class.yaml.j2", manifest(name="'${{ stack.id }}'"))
    fleet.stack(
        "addons:\n  class: {target: management, namespace: classes, manifests: [class.yaml.j2]}\n"
        f"  node: {{namespace: node, dependsOn: [class], {CHART}, values: {{v: '{version}'}}}}",
        name="machines",
    )
    fleet.run("release", "machines", version)
    fleet.run("promote", "machines", version, "--channel", "stable")


def test_spokes_travel_in_their_own_waves(fleet):
    fleet.settings(canary="maxConcurrency: 100%")
    with_hub(fleet)
    fleet.merge()
    fleet.finish()
    fleet.merge(app=2)
    fleet.step()
    assert dict(zip(fleet.branches(), fleet.has(), strict=True)) == {
        "canary": 2,
        "edge-a": 2,
        "edge-b": 1,
        "mgmt": None,
        "prod-1": 1,
        "prod-2": 1,
    }
    fleet.finish()
    assert fleet.origin.is_current("edge-b", "mgmt/spokes/edge-b")


def test_a_hub_has_a_release_before_the_first_spoke_and_after_the_last(fleet):
    def served():
        return sorted(addon["serves"] for addon in fleet.branches()["mgmt"][0]["addons"].values())

    release(fleet, "1.0.0")
    with_hub(fleet, "stacks: {machines: {channel: stable}}")
    fleet.merge()
    fleet.finish()
    release(fleet, "2.0.0")
    assert fleet.release("node", "mgmt/spokes/edge-b")["spec"]["values"] == {"v": "2.0.0"}
    fleet.merge()
    assert served() == ["machines/1.0.0"]
    for _ in range(2):
        fleet.step()
        assert served() == ["machines/1.0.0", "machines/2.0.0"]
    fleet.finish()
    assert served() == ["machines/2.0.0"]
    assert fleet.has("node")[1:3] == ["2.0.0", "2.0.0"]


def test_a_first_spoke_gets_its_place_on_the_hub_at_once(fleet):
    fleet.cluster("labels: {ring: canary}\nhub: prod-1", "edge")
    fleet.merge(app=2)
    on_hub = fleet.origin.git("show", "stackgen/prod-1:rendered/prod-1/root/addons.yaml")
    assert "spokes" in on_hub and fleet.origin.files(
        "stackgen/prod-1", "rendered/prod-1/spokes/edge/sync.yaml"
    )
    assert fleet.has() == [1, 2, 1, 1]
    fleet.finish()


def test_a_spokes_namespace_on_the_hub_does_not_wait_for_the_hubs_wave(fleet):
    with_hub(fleet)
    fleet.merge()
    fleet.finish()
    fleet.cluster("labels: {ring: canary}\nhub: mgmt\nkubeconfig: {namespace: shops}", "edge-c")
    fleet.merge()
    on_hub = yaml.safe_load_all(fleet.origin.git("show", "stackgen/mgmt:rendered/mgmt/root/addons.yaml"))
    assert "shops" in [x["metadata"]["name"] for x in on_hub if x["kind"] == "Namespace"]
    assert "Updated stackgen/edge-c, stackgen/mgmt." in fleet.said
    fleet.finish()


def test_an_arrival_says_what_stands_in_its_way(fleet):
    fleet.settings(prod="approval: true")
    commit = fleet.merge(app=2)
    fleet.step(), fleet.step()
    assert f"waits for approval of {commit[:8]}" in fleet.run("rollout", "status", "--when", commit).stdout
    fleet.broken = {("app", 2, "prod-1")}
    fleet.do("approve"), fleet.step(), fleet.step(code=1)
    assert "prod-1 failed in wave prod" in fleet.run("rollout", "status", "--when", commit).stdout


def test_a_split_render_skips_no_wave(fleet):
    fleet.broken = {("app", 2)}
    fleet.merge("-l", "ring=prod", app=2)
    fleet.step(code=None)
    assert fleet.has() == [1, 1, 1], "the canary's part of the change is not rendered yet"
    assert fleet.status()["waitingFor"] == "a render of canary"
    fleet.do("expedite", "app", code=3)
    fleet.merge("-l", "ring=canary")
    for _ in range(4):
        fleet.step(code=None)
        assert fleet.has()[1:] == [1, 1]


def test_a_narrowed_render_goes_on_once_no_earlier_wave_is_behind(fleet):
    fleet.cluster("labels: {ring: prod}\nvars: {web: 5}", "prod-1")
    fleet.merge("--cluster", "prod-1", app=2)
    assert "the output of canary is behind that of wave prod" in fleet.said
    fleet.cluster("labels: {ring: prod}\nvars: {web: 5, app: 2}", "prod-1")
    fleet.merge(app=1)  # this changes no cluster's output
    fleet.finish()
    assert (fleet.has(), fleet.has("web")) == ([1, 2, 1], [1, 5, 1])
    fleet.merge("-l", "ring=canary", app=3)
    assert "warning" not in fleet.said


def test_with_an_output_branch_nothing_pushes_to_main(fleet, tmp_path):
    fleet.git("push", "origin", "main:output")
    fleet.edit("stackgen.yaml", "repository: {", "repository: {branch: output, ")
    fleet.git("rm", "-rq", "rendered")
    fleet.git("worktree", "add", "--detach", tmp_path / "out", "origin/output")
    fleet.vars["app"] = 2
    fleet.write_addons()
    fleet.commit()
    fleet.git("push", "origin", "main")
    fleet.origin.hook("if grep -q refs/heads/main; then exit 1; fi")
    fleet.run("render", "--push", "--output", tmp_path / "out/rendered")
    output = fleet.origin.git("rev-parse", "output")
    assert fleet.json("rollout", "status", "--when", "HEAD")["commit"] == output
    fleet.finish()
    assert fleet.has() == [2, 2, 2]
    assert fleet.origin.git("rev-parse", "output") == output


def test_switching_either_way_moves_no_cluster(fleet):
    fleet.merge(app=2)
    fleet.step()
    fleet.settings(scope="releases")
    before = fleet.refs()
    planned = fleet.run("plan", "--require-consent", code=3).stdout
    assert "2 clusters (ring=prod)" in planned and "queued or held at once (needs --skip-waves)" in planned
    fleet.run("plan", "--require-consent", "--skip-waves")
    fleet.merge(code=3)
    assert "prod-1, prod-2 would get all that is queued" in fleet.said and fleet.refs() == before
    fleet.settings()
    fleet.finish()
    digests = {name: state["addons"]["app"]["digest"] for name, (state, _) in fleet.branches().items()}
    fleet.settings(scope="releases")
    fleet.run("plan", "--require-consent")
    fleet.merge()
    assert digests == {name: x["addons"]["app"]["digest"] for name, (x, _) in fleet.branches().items()}
    fleet.merge(app=3)
    assert fleet.has() == [3, 3, 3]
    tips = fleet.origin.tips()
    fleet.settings()
    fleet.merge(app=4)
    assert fleet.origin.tips() == tips
    fleet.step()
    assert fleet.has() == [4, 3, 3]
    fleet.finish()


def test_a_channel_in_mid_rollout_stays_as_it_is(fleet):
    fleet.settings(scope="releases")
    fleet.edit("inventory/all.yaml", "[base]", "{base: {channel: stable}}")
    for version in ("1.0.0", "2.0.0"):
        fleet.addons["app"] = f"valuesFrom: [{{kind: Secret, name: s{version[0]}}}]"
        fleet.write_addons()
        fleet.run("release", "base", version)
        fleet.run("promote", "base", version, "--channel", "stable")
        fleet.merge()
    fleet.step()
    tips = fleet.origin.tips()
    fleet.settings()
    fleet.merge()
    assert "base/stable was in mid-rollout" in fleet.said
    fleet.step(), fleet.step()
    assert fleet.origin.tips() == tips
    fleet.run("promote", "base", "2.0.0", "--channel", "stable")
    fleet.merge()
    fleet.finish()
    assert {state["stacks"]["base"]["release"] for state, _ in fleet.branches().values()} == {"2.0.0"}


@pytest.mark.parametrize(
    ("rollout", "message"),
    [
        ("strict: true", "`strict` has no meaning"),
        ("stacks: {base: {onFailure: halt}}", "can't have its own rollout settings"),
    ],
)
def test_settings_with_no_meaning(fleet, rollout, message):
    fleet.settings(rollout=rollout)
    said = fleet.refused()
    assert message in said and "stackgen.yaml:7" in said and "hint" in said


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("step base --push", "there is one rollout"),
        ("pause --commit", "--commit is not enough"),
        ("step --skip-waves", "rollout expedite"),
        ("run", "add --push"),
        ("rollback --to nowhere", "there is no commit 'nowhere'"),
    ],
)
def test_options_with_no_meaning(fleet, arguments, message):
    assert message in fleet.run("rollout", *arguments.split(), code=2).stderr


@pytest.mark.parametrize(
    "arguments", ["expedite app", "reset", "rollback --to HEAD", "approve --expect HEAD"]
)
def test_what_needs_the_scope(project: Project, arguments):
    assert "needs `rollout.scope: fleet`" in project.run("rollout", *arguments.split(), code=2).stderr


def test_plan_says_which_wave_first_meets_each_change(fleet):
    fleet.settings(rollout="immediate: [web]")
    fleet.merge()
    fleet.vars |= {"app": 2, "web": 2}
    fleet.write_addons()
    plan = fleet.json("plan")
    assert {x["addon"]: x["firstWave"] for x in plan["changes"]} == {"app": "canary", "web": None}
    assert plan["warnings"] == []
    fleet.group("prod", "selector: ring=prod\naddons: {app: {values: {only: here}}}")
    [warning] = fleet.json("plan")["warnings"]
    assert (warning["kind"], warning["clusters"]) == ("unproven", ["prod-1", "prod-2"])
    assert "no wave before prod has this change (spec.values.only)" in warning["message"]
    fleet.edit("stackgen.yaml", "fleet.git", "moved.git")
    assert "bypass" in [warning["kind"] for warning in fleet.json("plan")["warnings"]]
    assert "(first in wave prod)" in fleet.run("plan").stdout


def test_a_report_is_held_against_what_was_delivered_and_says_what_is_queued(fleet):
    fleet.merge(app=2)
    fleet.step()
    fleet.time = report.now()
    found = json.loads(fleet.run("report", "--reports", fleet.report(), "-o", "json").stdout)
    assert [(x["state"], x.get("queued")) for x in found["clusters"]] == [
        ("ready", None),
        *[("ready", ["app"])] * 2,
    ]


def test_the_page_shows_the_waves_and_the_queue(fleet, browser, tmp_path):
    first = fleet.merge(app=2)
    fleet.step()
    second = fleet.merge(web=2)
    fleet.time = report.now()
    fleet.run("report", tmp_path / "page.html", "--reports", fleet.report())
    browser.open((tmp_path / "page.html").as_uri())
    assert browser.texts("#rollouts th") == ["canary", "prod", first[:8], second[:8]]
    cells = " ".join(browser.texts("#rollouts td"))
    assert "waits for canary to be ready" in cells and "queued for wave canary; everywhere by" in cells
    assert browser.texts("main small").count("change queued") == 5

    fleet.broken = {("app", 2)}  # and no step has seen that yet
    [progress] = fleet.json("report", "--reports", fleet.report())["progress"]
    assert progress["headline"].startswith("fleet: 1 moving cluster failing;") and progress["changed"]
    assert progress["waves"][0]["clusters"] == "1 moving; 1 of the 1 under way fail now"


def test_a_rename_with_the_former_name_crosses_the_waves_without_consent(fleet):
    fleet.addons, fleet.vars = {"shop": "formerName: app", "web": ""}, {"shop": 2, "web": 1}
    fleet.write_addons()
    fleet.edit("stacks/base/stack.yaml", "namespace: shop", "namespace: app")
    fleet.origin.ship()
    fleet.step()
    assert fleet.has("shop") == [2, None, None]
    fleet.finish()
    assert fleet.has("shop") == [2, 2, 2]


def test_leaving_the_branches_too_skips_no_wave(fleet):
    fleet.merge(app=2)
    fleet.settings(scope="releases")
    fleet.edit("stackgen.yaml", "branchPerCluster: true, ", "")
    fleet.run("plan", "--require-consent", code=3)
    fleet.merge(code=3)
    assert "would get all that is queued" in fleet.said


def test_the_history_outlasts_the_scope(fleet):
    fleet.merge(app=2)
    fleet.finish()
    events = fleet.json("rollout", "history")["events"]
    fleet.settings(scope="releases")
    fleet.merge()
    assert events and fleet.origin.clone("fresh").json("rollout", "history")["events"] == events
