"""Changes on their way through the waves, by the real commands and real git."""

import json

import pytest

from stackgen.model.inputs.signals import stamp
from tests.project import CHART


def test_a_var_crosses_the_waves(fleet):
    assert fleet.status()["phase"] == "finished"
    commit = fleet.merge(app=2)
    assert fleet.has() == [1, 1, 1]
    assert fleet.step() == ["started", "canary moved"]
    assert fleet.has() == [2, 1, 1]
    assert fleet.step() == ["canary passed", "passed", "started", "prod-1 moved", "prod-2 moved"]
    assert fleet.step() == ["prod-1 passed", "prod-2 passed", "passed", "finished"]
    assert all(map(fleet.origin.is_current, fleet.branches()))
    assert fleet.origin.git("rev-parse", "main") == commit
    before = fleet.refs()
    assert (fleet.step(), fleet.refs()) == ([], before)
    history = fleet.json("rollout", "history", "--cluster", "canary")["events"]
    assert [event["event"] for event in history] == ["moved", "passed"]


def test_waves_work_on_different_commits_at_once(fleet):
    for value in range(2, 7):
        fleet.merge(app=value)
        fleet.step()
        assert fleet.has() == [value, value - 1, value - 1]


def test_commits_that_queue_behind_a_soak_are_skipped_and_cost_no_commit(fleet):
    fleet.settings(canary="soak: 10m")
    first = fleet.merge(app=2)
    fleet.step(), fleet.step()
    state = fleet.origin.git("rev-parse", "stackgen-rollout")
    second, third = fleet.merge(app=3), fleet.merge(app=4)
    assert (fleet.step(), fleet.origin.git("rev-parse", "stackgen-rollout")) == ([], state)
    queue = fleet.status()["queue"]
    assert [each["commit"] for each in queue] == [first, second, third]
    times = [each["waves"][-1]["earliest"] for each in queue]
    assert times[0] < times[1] == times[2]
    assert fleet.json("rollout", "status", "--when", f"{second}^")["commit"] == second
    fleet.wait(10)
    fleet.step()
    assert fleet.has() == [4, 2, 2]


def test_a_cluster_that_a_change_leaves_alone_passes_at_once(fleet):
    fleet.cluster("labels: {ring: prod}\nvars: {app: 9}", "prod-2")
    fleet.merge()
    assert [x for x in fleet.step() if "moved" in x] == ["prod-2 moved"]


def test_a_failure_rolls_back_the_very_bytes_and_holds_the_change(fleet):
    before, fleet.broken = fleet.trees(), {("app", 2)}
    fleet.merge(app=2)
    fleet.step()
    assert fleet.step(code=1) == ["canary failed", "halted", "rolled-back", "canary returned"]
    assert fleet.trees() == before
    fleet.step(code=1)
    assert fleet.status()["phase"] == "rolled-back"
    assert "Held: the change to app" in fleet.run("rollout", "status").stdout
    fleet.merge(app=3)
    fleet.finish()
    assert fleet.has() == [3, 3, 3]
    assert fleet.status()["held"] == []


def test_a_newer_commit_that_leaves_the_fault_as_it_is_is_not_tried(fleet):
    fleet.broken = {("app", 2)}
    fleet.merge(app=2)
    fleet.step(), fleet.step(code=1), fleet.step(code=1)
    fleet.merge(web=2)
    assert fleet.step(code=1) == []
    fleet.merge(app=1)
    fleet.finish()
    assert (fleet.has("app"), fleet.has("web")) == ([1, 1, 1], [2, 2, 2])


def test_a_halt_ends_when_the_same_bytes_pass(fleet):
    fleet.settings(rollout="onFailure: halt")
    fleet.broken = {("app", 2)}
    fleet.merge(app=2)
    fleet.step(), fleet.step(code=1)
    assert (fleet.has(), fleet.status()["phase"]) == ([2, 1, 1], "halted")
    fleet.broken = set()
    fleet.finish()
    assert fleet.has() == [2, 2, 2]


@pytest.mark.parametrize("file", ["stackgen.yaml", "inventory/all.yaml", "stacks/base/stack.yaml"])
def test_a_rollback_needs_no_inputs(fleet, file):
    fleet.broken = {("app", 2)}
    fleet.merge(app=2)
    fleet.step()
    fleet.write(file, "<<<<<<< HEAD\n- : [")
    assert "canary returned" in fleet.step(code=2 if file == "stackgen.yaml" else 1)
    assert fleet.has() == [1, 1, 1]


def test_an_addon_that_was_failing_before_is_not_the_changes_fault(fleet):
    fleet.broken = {("web", 1)}
    fleet.merge(app=2)
    fleet.finish()
    assert fleet.has() == [2, 2, 2]


def test_an_unreachable_cluster_is_not_moved_and_catches_up(fleet):
    fleet.settings(prod="maxConcurrency: 100%, maxFailures: 1")
    fleet.silent = {"prod-1"}
    fleet.merge(app=2)
    fleet.finish()
    assert fleet.has() == [2, 1, 2]
    fleet.silent = set()
    fleet.step()
    assert fleet.has() == [2, 2, 2]


def test_an_unreachable_canary_proves_nothing(fleet):
    fleet.settings(canary="maxFailures: 1")
    fleet.silent = {"canary"}
    fleet.merge(app=2)
    fleet.step(code=1), fleet.step(code=1)
    assert fleet.has() == [1, 1, 1]
    assert "has not passed on canary" in fleet.status()["reason"]


def test_an_approval_names_a_commit_and_shows_it(fleet):
    fleet.settings(prod="approval: true, maxConcurrency: 100%")
    reviewed = fleet.merge(app=2)
    fleet.step()
    assert "approval" in fleet.step()
    newer = fleet.merge(app=3)
    assert fleet.do("approve", "--expect", newer, code=3) == []
    fleet.step(), fleet.step()
    assert "approved" in fleet.do("approve", "--expect", reviewed[:8])
    [change] = fleet.last["changes"]
    assert (change["clusters"], change["fields"][0]["new"]) == (["prod-1", "prod-2"], 2)
    fleet.step(), fleet.step(), fleet.step()
    assert fleet.has() == [3, 2, 2]
    assert "spec.values.v: 2 → 3" in fleet.run("rollout", "approve", "--push").stdout
    fleet.finish()


def test_without_push_nothing_changes(fleet):
    fleet.merge(app=2)
    before = fleet.refs()
    said = fleet.run("rollout", "step", "--reports", fleet.report()).stderr
    assert "canary moved" in said and "dry run" in said
    assert fleet.refs() == before


def test_a_pause_holds_everything(fleet):
    fleet.merge(app=2)
    assert fleet.do("pause") == ["paused"]
    assert (fleet.step(), fleet.status()["phase"]) == ([], "paused")
    fleet.do("resume")
    fleet.finish()


def test_a_rollback_by_hand_returns_what_has_not_passed(fleet):
    fleet.merge(app=2)
    fleet.step(), fleet.step()
    fleet.do("rollback")
    assert (fleet.has(), fleet.status()["phase"]) == ([2, 1, 1], "rolled-back")
    fleet.step(code=1), fleet.step(code=1)
    assert fleet.has() == [2, 1, 1]
    fleet.do("resume")
    fleet.finish()
    assert fleet.has() == [2, 2, 2]


def test_a_rollback_to_a_commit(fleet):
    good, before = fleet.origin.git("rev-parse", "main"), fleet.trees()
    fleet.vars["extra"], fleet.addons["extra"] = 1, ""
    bad = fleet.merge(app=2)
    fleet.finish()
    fleet.do("rollback", code=2)
    assert f"--to {good[:8]}" in fleet.said
    fleet.do("rollback", "--to", f"{bad}^", code=2)
    assert f"rendered in {bad[:8]}" in fleet.said
    fleet.do("rollback", "--to", good)
    fleet.step(code=1), fleet.step(code=1)
    assert fleet.trees() == before
    del fleet.addons["extra"]
    fleet.merge(app=3)  # no cluster has `extra` any more, so taking it back needs no consent
    fleet.finish()
    assert fleet.has() == [3, 3, 3]


def test_a_hotfix_passes_a_halted_change_and_a_freeze(fleet):
    fleet.settings(rollout="onFailure: halt")
    fleet.broken = {("app", 2)}
    fleet.merge(app=2)
    fleet.step(), fleet.step(code=1)
    fleet.settings(rollout="freezes: [{from: '2000-01-01T00:00Z', until: '2999-01-01T00:00Z'}]")
    fleet.merge(web=2)
    assert fleet.do("expedite", "web") == ["expedited"]
    assert [change["addon"] for change in fleet.last["changes"]] == ["web"]
    fleet.step(code=1)
    assert fleet.has("web") == [2, 1, 1]
    fleet.step(code=1)
    assert "finished" in fleet.step(code=1)
    assert (fleet.has("web"), fleet.has("app")) == ([2, 2, 2], [2, 1, 1])
    fleet.settings()
    fleet.merge(app=3)
    fleet.finish()
    assert all(map(fleet.origin.is_current, fleet.branches()))


def test_a_failed_hotfix_is_withdrawn_alone_and_held(fleet):
    fleet.settings(canary="soak: 30m")
    fleet.broken = {("web", 2, "prod-1")}
    fleet.merge(app=2)
    fleet.step()
    fleet.merge(web=2)
    fleet.do("expedite", "web", "--no-soak")
    fleet.step(), fleet.step()
    assert "rolled-back" in fleet.step(code=None)
    assert (fleet.has("web"), fleet.has("app")) == ([1, 1, 1], [2, 1, 1])
    for _ in range(6):
        fleet.wait(31)
        fleet.step(code=None)
    assert (fleet.has("web")[1:], fleet.has("app")) == ([1, 1], [2, 2, 2])


def test_a_hotfix_that_lacks_a_dependency_is_refused(fleet):
    fleet.vars["db"], fleet.addons = 1, fleet.addons | {"db": "", "web": "dependsOn: [db]"}
    fleet.merge()
    fleet.do("expedite", "web", code=3)
    assert "web depends on db, which would be missing" in fleet.said
    fleet.do("expedite", "wep", code=2)
    assert "did you mean 'web'?" in fleet.said
    fleet.do("expedite", "web", "db")


def test_a_tenants_addon_skips_the_waves_and_its_failure_is_not_the_fleets(fleet):
    policies = "policies: {inventory/blue: {selector: ring=prod, ownAddons: {'blue-*': [values, chart]}}}"
    fleet.settings(canary="soak: 5m", top=policies)
    (fleet.root / "inventory/prod-1.yaml").unlink()
    fleet.write("inventory/rings.csv", "name,labels.ring\nprod-1,prod")
    own = f"kind: Cluster\nname: prod-1\naddons: {{blue-app: {{{CHART}, values: {{v: 7}}}}}}"
    fleet.write("inventory/blue/c.yaml", own)
    fleet.broken = {("blue-app", 7)}
    fleet.merge(app=2)
    fleet.step()
    assert (fleet.has("blue-app"), fleet.has()) == ([None, 7, None], [2, 1, 1])
    fleet.step(), fleet.wait(5), fleet.finish()
    assert fleet.has() == [2, 2, 2]


def test_protect_and_then_a_removal_is_no_jump(fleet):
    fleet.addons["web"] = "protect: true"
    fleet.merge()
    del fleet.addons["web"]
    fleet.merge("--allow-removal", "*/web", app=2)
    seen = {name: [] for name in fleet.branches()}
    for _ in range(7):
        fleet.step()
        for name, (state, _) in fleet.branches().items():
            seen[name].append(state["addons"].get("web", {"orphan": "gone"}).get("orphan", False))
    assert all([*dict.fromkeys(each)][-2:] == [True, "gone"] for each in seen.values()), seen
    assert fleet.has() == [2, 2, 2]


def test_no_cluster_skips_a_minor(fleet):
    def release(version):
        fleet.stack(
            f"addons: {{app: {{maxMinorStep: 1, namespace: app, {CHART.replace('1.0.0', version)}}}}}",
            name="more",
        )
        fleet.merge()

    fleet.edit("inventory/all.yaml", "[base]", "[base, more]")
    fleet.addons.pop("app")
    fleet.stack(f"addons: {{app: {{maxMinorStep: 1, namespace: app, {CHART}}}}}", name="more")
    fleet.merge()
    fleet.finish()
    for version in ("1.1.0", "1.1.1", "1.2.0", "1.3.0"):
        release(version)
    seen = []
    for _ in range(6):
        fleet.step()
        seen.append(fleet.branches()["prod-2"][0]["addons"]["app"]["version"])
    assert [*dict.fromkeys(seen)] == ["1.0.0", "1.1.1", "1.2.0", "1.3.0"]


def test_removals_go_in_order_each_gone_before_the_next(fleet):
    fleet.vars["db"], fleet.addons = 1, fleet.addons | {"db": "", "web": "dependsOn: [db]"}
    fleet.merge()
    fleet.finish()
    del fleet.addons["web"], fleet.addons["db"]
    fleet.merge("--allow-removal", "*/*")
    fleet.step()
    assert "WaitForTermination" in fleet.origin.git(
        "show", "stackgen/canary:rendered/canary/root/addons.yaml"
    )
    armed = fleet.branches()["canary"]
    fleet.step()
    assert (fleet.has("web")[0], fleet.has("db")[0]) == (None, 1)
    fleet.lagging = {"canary": armed}  # a finalizer keeps `web`
    fleet.step(), fleet.step()
    assert fleet.has("db")[0] == 1
    fleet.lagging = {}
    fleet.finish()
    assert all(map(fleet.origin.is_current, fleet.branches()))


def test_a_new_cluster_starts_on_the_tip_and_a_removed_one_goes_last(fleet):
    fleet.cluster("labels: {ring: prod}", "prod-3")
    (fleet.root / "inventory/prod-1.yaml").unlink()
    fleet.merge("--allow-removal", "prod-1/*", app=2)
    assert "Updated stackgen/prod-3" in fleet.said
    assert fleet.has() == [1, 1, 1, 2]
    fleet.step()
    assert "prod-1" in fleet.branches()
    fleet.finish()
    fleet.step()
    assert [*fleet.branches()] == ["canary", "prod-2", "prod-3"]
    assert "prod-1" not in fleet.origin.git("show", "stackgen-rollout:rendered/rollout.json")


def test_a_retired_cluster_keeps_what_it_has(fleet):
    fleet.merge(app=2)
    fleet.cluster("labels: {ring: prod}\nretired: true", "prod-1")
    fleet.silent = {"prod-1"}
    fleet.merge()
    fleet.finish()
    assert fleet.has() == [2, 1, 2]


def test_a_freeze_holds_only_the_clusters_that_it_selects(fleet):
    fleet.settings(
        rollout="freezes: [{from: '2000-01-01T00:00Z', until: '2999-01-01T00:00Z', selector: ring=prod}]"
    )
    fleet.merge(app=2)
    fleet.step(), fleet.step(), fleet.step()
    assert fleet.has() == [2, 1, 1]
    assert "the end of a freeze" in fleet.status()["waitingFor"]
    fleet.run("rollout", "run", "--for", "1h", "--push", "--reports", fleet.report())


def test_a_check_that_fails_rolls_back_and_is_told(fleet, web, monkeypatch):
    monkeypatch.setenv("HOOK", f"{web.url}/hook")
    check = f"checks: [{{name: smoke, http: {{url: '{web.url}/${{{{ cluster.name }}}}'}}}}]"
    fleet.settings(canary=check, rollout="onFailure: rollback\nnotify: [{urlFromEnv: HOOK, format: json}]")
    fleet.merge(app=2)
    fleet.step()
    web.status = 503
    assert "canary returned" in fleet.step(code=1)
    assert ("/canary", None) in web.requests and "was not told" in fleet.said
    web.status = 200
    fleet.step(code=1), fleet.step(code=1)
    assert [(x["rollout"], x["event"]) for x in web.bodies] == [("fleet", "halted"), ("fleet", "rolled-back")]


def test_a_cluster_that_is_suspended_by_hand_is_waited_for_and_not_rolled_back(fleet):
    fleet.merge(app=2)
    fleet.step()
    document = json.loads((file := fleet.report()).read_text())
    suspended = {"state": "failed", "reason": "Suspended", "message": "the root is suspended"}
    document["clusters"][0] |= suspended | {"problems": [suspended]}
    file.write_text(json.dumps(document))
    assert fleet.do("step", "--reports", file) == []
    fleet.wait(60)
    document["time"] = stamp(fleet.time)
    file.write_text(json.dumps(document))
    assert fleet.do("step", "--reports", file, code=1) == ["canary failed", "halted"]


def test_a_rollback_to_a_commit_names_the_clusters_that_it_cannot_return(fleet):
    first = fleet.origin.git("rev-parse", "main")
    (fleet.root / "inventory/prod-2.yaml").unlink()
    fleet.cluster("labels: {ring: prod}", "new")
    fleet.merge("--allow-removal", "prod-2/*", app=2)
    fleet.finish()
    fleet.do("rollback", "--to", first)
    assert "doesn't bring back prod-2" in fleet.said and "has nothing for new" in fleet.said
    assert fleet.has() == [1, 2, 1]


def test_a_stop_is_no_finish(fleet):
    fleet.addons["web"] = "protect: true"
    fleet.merge()
    del fleet.addons["web"]
    fleet.merge("--allow-removal", "*/web")
    for _ in range(8):
        events = fleet.step()
        assert ("finished" in events) <= (fleet.has("web") == [None] * 3)
        assert fleet.last["rollouts"][0]["queue"] or fleet.has("web") == [None] * 3
    assert fleet.last["rollouts"][0]["phase"] == "finished"
