"""The points at which an interruption does most harm, one by one."""

import os
import subprocess
import sys
import time

import pytest

from stackgen.adapters.remote.cache import cached_tree, read_tree
from tests.faults import child
from tests.faults.child import KILLED, Child, Fault, kill_at
from tests.faults.world import ANYTHING, STACK, change, grow, reverted, under_way
from tests.project import Project


def hook(world, name, script):
    file = world.root / ".git/hooks" / name
    world.write(file, f"#!/bin/sh\n{script}")
    file.chmod(0o755)
    return file


def filter_with(world, side, pattern, script):
    """Git runs a filter while it holds the index. `kill -9 0` ends the child's own process group."""
    world.write(".git/info/attributes", f"{pattern} filter=fault")
    world.git("config", f"filter.fault.{side}", script)
    return world.root / ".git/info/attributes"


def locks(world):
    return sorted(path.name for path in (world.root / ".git").rglob("*.lock"))


@pytest.mark.parametrize("lock", ["index.lock", "main.lock"])
def test_the_locks_of_a_killed_git_are_cleared(world, lock):
    if lock == "index.lock":
        trap = filter_with(world, "clean", "sync.yaml", "kill -9 0")
    else:
        trap = hook(world, "reference-transaction", "kill -9 0")
    assert child.run(world, "render", "--push").code == KILLED
    assert lock in locks(world)
    trap.unlink()
    assert "which an interrupted run left behind" in world.run("render", "--push").stderr
    assert not locks(world)
    world.clone().run("render", "--check")


@pytest.mark.parametrize("whose", ["older", "much later", "an open editor", "no run was killed"])
def test_other_peoples_locks_stay(world, whose):
    if whose != "no run was killed":
        kill_at(world, "update-index", "render", "--commit")
    world.write(".git/index.lock", b"")
    made = time.time() + {"older": -600, "much later": 600}.get(whose, 0)
    if whose == "an open editor":
        world.write(".git/COMMIT_EDITMSG", b"")
    else:
        os.utime(world.root / ".git/index.lock", (made, made))
    assert "index.lock" in world.run("render", "--commit", code=4).stderr
    assert locks(world) == ["index.lock"]


def test_a_git_that_outlives_stackgen_is_waited_for(world):
    started, go = world.root.parent / "started", world.root.parent / "go"
    trap = hook(world, "pre-commit", f"touch {started}; until [ -e {go} ]; do sleep 0.02; done")
    first = Child(world, "render", "--commit")
    while not started.exists():
        time.sleep(0.01)
    os.kill(first.pid, -KILLED)
    assert first.wait().code == KILLED
    trap.unlink()
    second = Child(world, "render", "--commit")
    try:
        assert "Waiting for a git" in second.pipe.readline()
    finally:
        go.touch()
    assert "Nothing to commit" in second.wait().said


@pytest.fixture
def behind(world):
    """Origin has moved on, and this checkout has a commit of its own."""
    world.run("render", "--push")
    other = world.clone()
    change(other)
    (other.root / "stacks/base/one.yaml").unlink()
    other.cluster(name="theirs")
    other.commit()
    other.run("render", "--push")
    world.cluster(name="mine")
    world.git("add", "--all")
    world.git("commit", "--message=Add mine\n\nWhy.", "--author=Åsa <a@example.com>", "--date=@86400 +0200")
    return world


def test_a_kill_while_catching_up_loses_no_commit_or_edit(behind):
    world, show = behind, ("log", "--grep=Add mine", "--format=%an %ae %aI %B")
    mine = world.git(*show)
    trap = filter_with(world, "smudge", "stack.yaml", "kill -9 0")
    assert child.run(world, "render", "--push").code == KILLED
    trap.unlink()
    assert (world.root / "inventory/theirs.yaml").exists()
    assert not (world.root / "stacks/base/two").exists()
    assert world.git(*show) == mine
    world.cluster("labels: {edited: later}", "theirs")
    assert "Kept your edits to inventory/theirs.yaml" in world.run("render", "--push").stderr
    assert world.git("status", "--porcelain") == "M inventory/theirs.yaml"
    assert world.git(*show) == mine
    world.clone().run("render", "--check")


def test_replayed_commits_are_signed_where_git_signs(behind):
    key = behind.root.parent / "key"
    behind.git("config", "commit.gpgSign", "true")
    behind.write(key, "#!/bin/sh\ncat >/dev/null; printf '\\n[GNUPG:] SIG_CREATED \\n' >&2; echo signed")
    key.chmod(0o755)
    behind.git("config", "gpg.program", key)
    behind.run("render", "--push")
    assert "gpgsig signed" in behind.git("cat-file", "commit", "HEAD^{/Add mine}")


def test_what_a_killed_run_staged_does_not_stay_staged(world):
    world.run("render", "--commit")
    world.git("tag", "before")
    change(world)
    world.cluster(name="new")
    kill_at(world, "commit --quiet", "render", "--commit")
    reverted(world)
    (world.root / "inventory/new.yaml").unlink()
    world.run("render", *ANYTHING)
    assert world.json("render", "--commit")["commit"] is None
    assert not world.git("status", "--porcelain", "rendered")


def test_a_reverted_change_needs_no_consent_for_what_was_half_added(world):
    world.run("render")
    before = world.output()
    change(world)
    kill_at(world, "dev/.stackgen.json.new", "render", at=3)
    assert "new" in world.kustomizations()
    world.stack(STACK)
    world.run("render")
    assert world.output() == before


def test_a_killed_move_of_the_output_still_remembers_the_old_folder(world):
    world.run("render", "--commit")
    world.config("output: moved")
    kill_at(world, "moved/prod", "render")
    world.cluster("addons: {keep: {when: false}}", "prod")
    assert "prod/keep: the addon is no longer" in world.refused(code=3)


def test_the_locks_of_a_linked_worktree_are_cleared(world):
    world.git("worktree", "add", "-b", "side", "../side")
    side, trap = Project(world.root.parent / "side"), hook(world, "reference-transaction", "kill -9 0")
    assert child.run(side, "render", "--commit").code == KILLED and locks(world)
    trap.unlink()
    side.run("render", "--commit")
    assert not locks(world)


def test_consent_in_the_inputs_outlasts_a_kill(world):
    world.run("render")
    world.stack(STACK.replace("  app:", "  renamed:"))
    world.config("allowRemoval: [{target: '*/app', reason: renamed}]")
    kill_at(world, "edge/root/addons.yaml", "render")
    world.run("render")
    world.run("render", "--check")


@pytest.mark.parametrize("command", ["step", "rollback"])
@pytest.mark.parametrize("point", ["edge/root/addons.yaml", "update-index"])
def test_a_killed_step_is_finished_or_undone(world, point, command):
    step = under_way(world)
    kill_at(world, point, *step, "--push")
    world.run(*(step if command == "step" else ("rollout", "rollback", *ANYTHING)), "--push")
    assert not world.git("status", "--porcelain")
    world.run("render", "--check")


@pytest.mark.parametrize("point", ["mgmt/root/addons.yaml", "update-index"])
def test_a_hub_that_a_killed_step_changed_is_committed_by_the_next(world, point):
    step = under_way(world)
    world.run(*step, "--push")
    world.report()
    kill_at(world, point, *step, "--push")
    world.run(*step, "--push")
    assert not world.git("status", "--porcelain")
    world.clone().run("render", "--check")


def test_pushing_the_output_of_a_killed_step_without_its_state_warns(world):
    step = under_way(world)
    kill_at(world, "update-index", *step, "--push")
    assert "inputs that are not committed" in world.run("render", "--push").stderr
    assert "warning" not in world.run(*step, "--push").stderr
    world.clone().run("render", "--check")


def test_a_worker_that_dies_is_an_error_and_nothing_is_committed(world, monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 1}, raising=False)
    grow(world)
    ended = child.run(world, "render", "--commit", fault=Fault("kill one", 1, path="c7/root/addons.yaml"))
    assert (ended.code, "a worker process died" in ended.said) == (4, True)
    assert not world.committed_folders()


@pytest.mark.parametrize(
    ("fault", "message"),
    [(Fault("full", 20), "No space left on device"), (Fault("quota", 500), "File too large")],
)
def test_a_full_disk_is_named_with_the_file(world, fault, message):
    ended = child.run(world, "render", "--commit", fault=fault)
    assert ended.code == 4
    assert f"can't write {world.root}/rendered/" in ended.said and message in ended.said
    assert not world.committed_folders()


def test_damaged_content_in_the_cache_is_not_taken_for_another_download(world):
    tree = {"a": b"one", "b": b"two"}
    (cached_tree("first", lambda: tree) / "b").unlink()
    assert read_tree(cached_tree("second", lambda: tree)) == tree


def test_two_renders_in_one_checkout_take_turns(world):
    before = world.git("rev-parse", "HEAD")
    children = [Child(world, "render", "--push") for _ in range(3)]
    assert [each.wait().code for each in children] == [0, 0, 0]
    assert world.git("rev-list", "--count", f"{before}..origin/main") == "1"
    world.clone().run("render", "--check")


def test_two_fleets_in_one_checkout_take_turns(world):
    fleets = [Project.start(world.root / name) for name in ("a", "b")]
    hook(world, "pre-commit", "sleep 0.2")
    children = [Child(fleet, "render", "--commit") for fleet in fleets]
    assert [each.wait().code for each in children] == [0, 0]
    assert not world.git("status", "--porcelain", "a/rendered", "b/rendered")


@pytest.mark.parametrize("commands", [("step", "step"), ("step", "render")])
def test_two_clones_at_once(world, commands):
    step = under_way(world)
    clones = [world.clone(name) for name in "ab"]
    children = [
        Child(clone, *(step if command == "step" else ["render"]), "--push")
        for clone, command in zip(clones, commands, strict=True)
    ]
    assert [each.wait().code for each in children] == [0, 0]
    fresh = world.clone()
    fresh.run("render", "--check")
    assert fresh.release(cluster="mgmt/spokes/edge")["spec"]["values"] == {"size": 2}
    assert fresh.git("log", "--format=%s").count("Roll out") == 1


def test_a_hook_may_run_stackgen(world):
    hook(world, "pre-commit", f"{sys.executable} -m stackgen render --check 2>../hook.log")
    subprocess.run(
        [sys.executable, "-m", "stackgen", "render", "--commit"], cwd=world.root, check=True, timeout=60
    )
    assert "up to date" in (world.root.parent / "hook.log").read_text()
