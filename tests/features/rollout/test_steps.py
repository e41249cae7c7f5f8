import subprocess
import sys
from datetime import UTC, datetime

import pytest

from stackgen.output import disk_folder
from tests.project import CHART, git, manifest


def test_a_release_crosses_the_waves(fleet):
    before = fleet.tree()
    fleet.ship("2.0.0")
    fleet.run("render")
    assert fleet.tree() == before
    assert fleet.step() == ["canary moved"]
    assert fleet.step(fresh=False) == []
    assert fleet.step(canary="progressing") == []
    assert fleet.step() == ["canary passed", "prod-1 moved", "prod-2 moved"]
    fleet.cluster("labels: {ring: prod}", name="prod-4")
    fleet.run("render")
    assert fleet.on("1.0.0") == ["prod-3", "prod-4"]
    assert fleet.step(prod_1="progressing") == ["prod-2 passed", "prod-3 moved"]
    assert fleet.step() == ["prod-1 passed", "prod-3 passed", "prod-4 moved"]
    assert fleet.step() == ["prod-4 passed", "finished"]
    fleet.run("render", "--check")
    fleet.cluster("labels: {ring: prod}", name="late")
    fleet.run("render")
    assert fleet.on("1.0.0") == []


@pytest.mark.parametrize("flaw", ["old", "unreachable", "missing", "paused", "other digest"])
def test_what_never_counts(fleet, flaw):
    fleet.waves(canary="deadline: 2h")
    fleet.ship("2.0.0")
    fleet.step()
    if flaw != "other digest":
        fleet.report(canary="ready" if flaw == "old" else flaw)
    fleet.wait(45 if flaw == "old" else 1)
    assert fleet.step(fresh=False) == []
    fleet.wait(120)
    assert fleet.step(fresh=False, code=1) == ["canary failed", "halted"]


def test_soaking(fleet):
    fleet.waves(canary="soak: 30m, maxFailures: 1")
    fleet.ship("2.0.0")
    fleet.step()
    assert fleet.step() == ["canary soaking"]
    fleet.wait(20)
    assert fleet.step(canary="failed") == ["canary failed"]
    assert fleet.step() == ["canary soaking"]
    began = fleet.time
    fleet.wait(20)
    assert fleet.step() == fleet.step(canary="progressing") == []
    fleet.wait(11)
    assert fleet.step(canary="progressing") == fleet.step(checked=began) == []
    assert fleet.status()["waitingFor"] == "a new health check of canary"
    assert fleet.step()[0] == "canary passed"


def test_a_halt_stays_until_someone_acts(fleet):
    fleet.ship("2.0.0")
    fleet.step()
    assert fleet.step(canary="failed", code=1) == ["canary failed", "halted"]
    assert fleet.step(code=1) == []
    fleet.run("rollout", "resume")
    assert fleet.step()[0] == "canary passed"
    assert fleet.step(canary="failed", code=1)[-1] == "halted"
    assert fleet.on("1.0.0") == ["prod-3"]


def test_rollback_returns_holds_and_removes_what_the_release_added(fleet):
    fleet.waves(top="onFailure: rollback")
    before = fleet.tree()
    fleet.ship("2.0.0", f"  added:\n    {CHART}")
    fleet.step()
    fleet.step()
    assert "added" in fleet.kustomizations("prod-1")
    fleet.report(prod_2="failed")
    assert "CRDs" in fleet.run("rollout", "step", "--reports", fleet.reports, code=1).stderr
    assert fleet.tree() == before
    assert fleet.step(code=1) == []
    fleet.run("render", "--check")
    assert "is held" in fleet.run("promote", "base", "2.0.0", "--channel", "stable", code=3).stderr
    fleet.ship("2.0.1")
    assert fleet.step() == ["canary moved"]


def test_the_guard_applies_to_steps_and_rollbacks(fleet):
    fleet.ship("2.0.0", "    flux: {helmRelease: {spec: {releaseName: new}}}")
    fleet.report()
    before = fleet.tree()
    assert fleet.step(code=3) == ["blocked"]
    assert fleet.tree() == before
    assert "destructive change" in fleet.status()["reason"]
    assert fleet.step(code=3) == []
    fleet.step("--allow-removal", "canary/app")
    assert fleet.status()["reason"] is None
    fleet.run("rollout", "rollback", code=3)
    fleet.run("rollout", "rollback", "--allow-removal", "canary/app")
    assert fleet.on("2.0.0") == []


def test_rolling_back_a_finished_rollout(fleet):
    fleet.ship("2.0.0")
    for _ in range(4):
        fleet.step()
    fleet.cluster("labels: {ring: prod}", name="late")
    fleet.run("render")
    fleet.run("rollout", "rollback", "base")
    assert fleet.on("2.0.0") == []
    assert fleet.status()["held"] == ["2.0.0"]


def test_approval_pause_and_a_new_promotion(fleet):
    fleet.waves(prod="approval: true")
    fleet.ship("2.0.0")
    fleet.step()
    assert fleet.step() == ["canary passed"]
    assert fleet.status()["waitingFor"] == "approval of wave prod"
    fleet.run("rollout", "approve", "base")
    fleet.run("rollout", "pause")
    assert fleet.step() == []
    fleet.run("rollout", "resume")
    assert fleet.step() == ["prod-1 moved"]
    fleet.ship("3.0.0")
    assert fleet.step() == ["canary moved"]
    assert fleet.step() == ["canary passed"]
    fleet.run("rollout", "rollback")
    assert fleet.on("2.0.0") == ["canary", "prod-1"]


def test_windows_and_status(fleet, snapshot):
    fleet.time = datetime(2030, 3, 29, 12, tzinfo=UTC)  # a Friday; the clocks go forward on Sunday
    fleet.waves(
        prod="soak: 1h, windows: [{days: [Saturday], start: '22:00', end: '04:00', timeZone: Europe/Berlin}]"
    )
    fleet.cluster("labels: {ring: prod}\nkubernetes: 1.30", name="prod-old")
    fleet.cluster("labels: {ring: prod}\naddons: {app: {values: {release: mine}}}", name="prod-3")
    fleet.run("render")
    assert "masks" in fleet.ship("2.0.0", "kubernetes: '>=1.31'").stdout
    fleet.step()
    assert fleet.step() == ["canary passed"]
    assert fleet.run("rollout", "status").stdout == snapshot
    fleet.time = datetime(2030, 3, 31, 2, tzinfo=UTC)
    assert fleet.step() == []
    fleet.time = datetime(2030, 3, 31, 1, 59, tzinfo=UTC)
    assert fleet.step() == ["prod-1 moved"]
    assert "Waiting for prod-1" in fleet.run("report", "-", "--reports", fleet.reports).stdout


def test_a_skipped_or_retired_cluster_stays_where_it_is(fleet):
    fleet.cluster("labels: {ring: prod}\nkubernetes: 1.30", name="prod-1")
    fleet.cluster("labels: {ring: prod}\nretired: true", name="prod-2")
    retired = fleet.tree("rendered/prod-2")
    fleet.ship("2.0.0", "kubernetes: '>=1.31'")
    assert [fleet.step() for _ in range(3)][-1] == ["prod-3 passed", "finished"]
    fleet.config("rollout: {waves: [{name: all}]}\naddons: {app: {values: {more: 1}}}")
    fleet.run("render")
    assert (fleet.on("1.0.0"), fleet.tree("rendered/prod-2")) == (["prod-1", "prod-2"], retired)
    report = fleet.json("verify", "--kubeconfig", "/dev/null", code=1)
    assert "prod-2" not in [cluster["name"] for cluster in report["clusters"]]


def test_other_changes_that_reach_several_waves(fleet):
    fleet.commit()
    fleet.group("more", "addons: {app: {values: {more: 1}}}")
    assert "reaches the waves canary, prod" in fleet.run("plan").stdout
    fleet.waves(top="stacks: {base: {strict: true}}")
    assert "--skip-waves" in fleet.refused(code=3)
    fleet.run("plan", code=3)
    fleet.run("plan", "--skip-waves")
    assert "reaches the waves" in fleet.run("render", "--skip-waves").stderr
    fleet.group("more", "addons: {app: {values: {more: 2}}}")
    assert "reaches" not in fleet.run("render", "-l", "ring=canary").stderr


@pytest.mark.parametrize(
    ("spoil", "said"),
    [
        (lambda f: f.cluster(name="stray"), "in no wave"),
        (lambda f: f.cluster("stacks: {base: {channel: stabel}}", name="x"), "did you mean 'stable'"),
        (
            lambda f: f.write("rollouts/base.yaml", "apiVersion: stackgen/v1\nchannels: {stable: {targ"),
            "restore it from git",
        ),
        (lambda f: f.write("rollouts/base.yaml", ""), "restore it from git"),
        (lambda f: f.edit("rollouts/base.yaml", "stackgen/v1", "stackgen/v2"), "upgrade stackgen"),
        (lambda f: f.waves(prod="maxConcurrency: 0%"), "no cluster would ever move"),
        (lambda f: f.waves(prod="windows: [{timeZone: Mars/Base}]"), "not a time zone"),
    ],
)
def test_bad_input(fleet, spoil, said):
    spoil(fleet)
    assert said in fleet.refused()


def test_a_step_that_dies_half_way_moves_no_cluster_twice(fleet, monkeypatch):
    fleet.ship("2.0.0")
    fleet.commit()
    with monkeypatch.context() as patch:
        patch.setattr(disk_folder.DiskFolder, "apply", lambda *_: sys.exit(9))
        fleet.report()
        fleet.run("rollout", "step", "--commit", "--reports", fleet.reports, code=9)
    assert fleet.step("--commit") == []  # the canary is ready, but on the old output
    assert fleet.on("2.0.0") == ["canary"]
    assert fleet.git("status", "--short") == ""
    assert [event["event"] for event in fleet.json("rollout", "history")["events"]] == ["moved"]


def test_racing_steps_and_the_history(fleet, git_server, tmp_path, monkeypatch):
    monkeypatch.setenv("STACKGEN_ACTOR", "cron")
    url = git_server.create("fleet")
    fleet.commit()
    fleet.git("remote", "add", "origin", url)
    fleet.ship("2.0.0")
    fleet.run("promote", "base", "2.0.0", "--channel", "stable", "--push")
    fleet.report()
    for name in "abc":
        git(tmp_path, "clone", "--depth=1", url, name)
    command = [sys.executable, "-m", "stackgen", "rollout", "step", "--push", "--reports", fleet.reports]
    assert [job.wait() for job in [subprocess.Popen(command, cwd=tmp_path / name) for name in "abc"]] == [
        0,
        0,
        0,
    ]
    fleet.git("pull", "origin", "main")
    assert fleet.on("2.0.0") == ["canary"]
    fleet.wait(1)
    fleet.step("--push")
    events = fleet.json("rollout", "history", "--cluster", "canary")["events"]
    assert [(e["actor"], e["event"]) for e in events] == [("cron", "moved"), ("cron", "passed")]
    assert "report.json at 20" in events[1]["detail"]


def test_run_loops_until_it_stops(fleet):
    fleet.ship("2.0.0")
    fleet.report()
    said = fleet.run(
        "rollout", "run", "--reports", fleet.reports, "--interval", "10ms", "--timeout", "200ms", code=1
    )
    assert "Waiting for canary to be ready" in said.stdout


@pytest.mark.parametrize("finished", [["1.0.0"], ["1.0.0", "1.1.0"]])
def test_a_failed_way_back_leaves_the_clusters_that_never_moved(fleet, finished):
    fleet.waves(top="onFailure: rollback")
    for version in finished[1:]:
        fleet.ship(version)
        assert [fleet.step() for _ in range(4)][-1][-1] == "finished"
    fleet.ship("2.0.0")
    fleet.step()
    fleet.run("gc")
    fleet.run("promote", "base", finished[-1], "--channel", "stable")
    assert fleet.step() == ["canary moved"]
    assert fleet.step(canary="failed", code=1)[-1] == "rolled-back"  # and not to 2.0.0, which never passed
    assert (fleet.on(finished[-1]), fleet.status()["held"]) == (["canary", "prod-1", "prod-2", "prod-3"], [])
    assert (fleet.root / "releases/base/1.0.0").is_dir()


def test_a_rollback_that_the_guard_refuses_still_halts(fleet):
    fleet.waves(top="onFailure: rollback")
    fleet.write("stacks/base/disk.yaml", manifest("PersistentVolumeClaim"))
    fleet.ship("2.0.0", "    manifests: [disk.yaml]")
    fleet.step()
    fleet.report(canary="failed")
    fleet.edit(fleet.reports, "it is failed", "https://bot:hunter2@example.com failed")
    assert "halted instead" in fleet.run("rollout", "step", "--reports", fleet.reports, code=3).stderr
    assert fleet.step(code=1) == []
    assert b"hunter2" not in b"".join(fleet.tree("rollouts").values())


def test_a_failure_between_two_steps_restarts_the_soak(fleet, tmp_path):
    fleet.waves(canary="soak: 30m")
    fleet.ship("2.0.0")
    fleet.step()
    fleet.step()
    fleet.wait(20)
    fleet.report(canary="failed")
    earlier = fleet.reports.rename(tmp_path / "earlier.json")
    fleet.wait(11)
    assert fleet.step("--reports", earlier) == ["canary soaking"]


def test_a_skipped_cluster_catches_up(fleet):
    fleet.cluster("labels: {ring: prod}\nkubernetes: 1.30", name="prod-1")
    fleet.ship("2.0.0", "kubernetes: '>=1.31'")
    assert [fleet.step() for _ in range(4)][-1][-1] == "finished"
    fleet.cluster("labels: {ring: prod}\nkubernetes: 1.31", name="prod-1")
    assert fleet.step() == ["prod-1 moved"]
    fleet.run("rollout", "rollback")
    assert fleet.on("1.0.0") == ["prod-1"]


def test_an_emergency_is_not_held_up_by_another_clusters_mistake(fleet):
    fleet.ship("2.0.0")
    fleet.step()
    fleet.cluster(name="no-wave")
    fleet.cluster("lables: {}", name="typo")
    fleet.run("rollout", "pause")
    fleet.run("rollout", "rollback")
    assert fleet.on("2.0.0") == []


def test_a_deleted_state_is_not_started_afresh(fleet):
    fleet.ship("2.0.0")
    (fleet.root / "rollouts/base.yaml").unlink()
    assert "restore it from git" in fleet.refused()
    fleet.run("promote", "base", "2.0.0", "--channel", "stable", code=3)


@pytest.fixture
def colleague(fleet, git_server, tmp_path):
    """Another clone, while 2.0.0 is promoted and the canary has not moved."""
    fleet.waves(prod="approval: true")
    fleet.ship("2.0.0")
    fleet.commit()
    fleet.git("remote", "add", "origin", url := git_server.create("fleet"))
    fleet.git("push", "origin", "main")
    git(tmp_path, "clone", url, "colleague")
    return type(fleet)(tmp_path / "colleague")


@pytest.mark.parametrize("verb", ["approve", "rollback"])
def test_people_act_only_on_the_release_that_they_saw(fleet, colleague, verb):
    colleague.ship("3.0.0")
    colleague.run("promote", "base", "3.0.0", "--channel", "stable", "--push")
    fleet.run("rollout", verb, "--push", code=3)
    assert fleet.git("rev-parse", "HEAD") == colleague.git("rev-parse", "HEAD")


@pytest.mark.parametrize("earlier", [(), ("--commit",)])
def test_an_unpushed_step_gives_way_to_a_pause(fleet, colleague, earlier):
    assert fleet.step(*earlier) == ["canary moved"]
    colleague.run("rollout", "pause", "--push")
    fleet.step("--push", canary="progressing")
    assert (fleet.status()["phase"], fleet.on("2.0.0")) == ("paused", [])
