import subprocess
import sys

import pytest

from tests.project import Project, git


def changed(project, revision="HEAD"):
    return project.git("show", "--name-only", "--format=", revision).split("\n")


def test_commit_takes_only_stackgens_files(project):
    project.write(".gitignore", "addons/\n")
    project.commit()
    project.write("staged.txt", "staged")
    project.git("add", "staged.txt")
    project.write("rendered/dev/NOTES.md", "mine")
    project.app("values: {a: 1}")
    project.run("render", "--commit")
    assert changed(project) == [f"rendered/{path}" for path in project.tree() if "NOTES" not in path]
    assert project.git("status", "--short").split("\n") == [
        "M stacks/base/stack.yaml",
        "A  staged.txt",
        "?? rendered/dev/NOTES.md",
    ]
    head = project.git("rev-parse", "HEAD")
    assert project.json("render", "--commit")["commit"] is None
    assert project.git("rev-parse", "HEAD") == head


def test_the_message_says_what_changed_where(project, snapshot):
    project.git("init")
    project.cluster(name="prod")
    project.cluster(name="old")
    project.run("render", "--commit")
    project.edit("stacks/base/stack.yaml", "1.0.0", "1.1.0")
    project.run("render", "--commit")
    project.cluster("addons: {app: {enabled: false}}")
    project.cluster("addons: {app: {paused: true}}", name="prod")
    project.config("addons: {x: {source: {url: 'https://example.com/r', tag: v1}}}")
    (project.root / "inventory/old.yaml").unlink()
    project.run("render", "--allow-removal", "old/*")
    project.run("render", "--commit")
    project.edit("stackgen.yaml", "v1}", '"v2 [skip ci]\\nFixes: #1"}')
    project.run("render", "--commit")
    assert project.git("log", "--reverse", "--format=%B") == snapshot
    assert project.git("status", "--short", "rendered") == ""


def test_a_narrowed_commit_leaves_other_clusters(project):
    project.cluster(name="other")
    project.commit()
    project.run("render")
    project.run("render", "--commit", "--cluster", "dev")
    assert {path.split("/")[1] for path in changed(project)} == {"dev"}


def test_commit_needs_a_repository_and_heeds_hooks(project):
    assert "not in a git repository" in project.refused("--commit", code=4)
    project.commit()
    project.write(".git/hooks/pre-commit", "#!/bin/sh\necho not today\nexit 1")
    (project.root / ".git/hooks/pre-commit").chmod(0o755)
    assert "not today" in project.run("render", "--commit", code=4).stderr


@pytest.fixture
def origin(project, git_server):
    url = git_server.create("fleet")
    project.commit()
    project.git("remote", "add", "origin", url)
    project.run("render", "--commit", "--push")
    return url


@pytest.fixture
def ci_clone(origin, tmp_path):
    """Shallow and detached, as CI systems check out."""

    def clone(name="ci", url=origin):
        git(tmp_path, "clone", "--depth=1", url, name)
        git(tmp_path / name, "checkout", "--detach")
        return Project(tmp_path / name)

    return clone


def publish(project):
    project.commit()
    project.git("push", "origin", "HEAD:main")


def test_a_lost_race_renders_the_newer_inputs(project, ci_clone):
    project.app("values: {a: 1}")
    publish(project)
    ci = ci_clone()
    project.app("values: {a: 2}")
    publish(project)
    assert "rendering again" in ci.run("render", "--push").stderr
    project.git("pull", "--ff-only", "origin", "main")
    assert project.release()["spec"]["values"] == {"a": 2}
    assert project.git("rev-list", "--count", "HEAD") == "5"


def test_the_guard_sees_the_newer_inputs(project, ci_clone):
    project.app("values: {a: 1}")
    publish(project)
    ci = ci_clone()
    project.app("when: false")
    publish(project)
    ci.run("render", "--push", code=3)
    assert project.git("ls-remote", "origin", "main").split()[0] == project.git("rev-parse", "HEAD")


def test_a_lost_race_keeps_peoples_commits_and_edits(project, ci_clone):
    other = ci_clone()
    other.cluster(name="theirs")
    other.commit()
    other.run("render", "--push")
    project.cluster(name="mine")
    project.commit()
    project.run("render", "--commit")
    project.write("draft.txt", "unsaved")
    project.run("render", "--push")
    assert ci_clone("fresh").json("render", "--check")["clusters"][1]["name"] == "mine"
    assert project.git("status", "--short") == "?? draft.txt"


def test_conflicting_inputs_lose_nothing(project, ci_clone):
    other = ci_clone()
    other.app("values: {a: theirs}")
    publish(other)
    project.app("values: {a: mine}")
    project.commit()
    assert "nothing was pushed or lost" in project.run("render", "--push", code=4).stderr
    assert "mine" in project.git("show", "HEAD:stacks/base/stack.yaml")
    assert project.git("status", "--short") == ""


def test_jobs_that_race_all_land(project, ci_clone):
    for name in "abc":
        project.cluster(name=name)
    publish(project)
    clones = {name: ci_clone(name) for name in "abc"}
    command = [sys.executable, "-m", "stackgen", "render", "--push", "--cluster"]
    jobs = [subprocess.Popen([*command, name], cwd=clone.root) for name, clone in clones.items()]
    assert [job.wait() for job in jobs] == [0, 0, 0]
    ci_clone("fresh").run("render", "--check")


def test_a_refused_push_exits_4_without_credentials(project, origin, git_server):
    hook = git_server.path("fleet") / "hooks/pre-receive"
    hook.parent.mkdir(exist_ok=True)
    hook.write_text("#!/bin/sh\necho protected, see https://bot:hunter2@example.com/rules\nexit 1\n")
    hook.chmod(0o755)
    project.git("remote", "set-url", "origin", origin.replace("://", "://bot:hunter2@"))
    project.app("values: {a: 1}")
    said = project.run("render", "--push", code=4).output
    assert "protected" in said and "hunter2" not in said
    hook.unlink()
    assert project.json("render", "--push")["pushed"]
    assert project.git("ls-remote", "origin", "main").split()[0] == project.git("rev-parse", "HEAD")


def test_output_in_a_repository_of_its_own(project, ci_clone, git_server, tmp_path):
    url = git_server.create("output")
    project.edit("stackgen.yaml", ".git'", ".git', path: ., branch: live")
    publish(project)
    late = ci_clone("late")
    for name in ("out-1", "out-2"):
        git(tmp_path, "init", name)
        git(tmp_path / name, "remote", "add", "origin", url)
    project.run("render", "--push", "--output", tmp_path / "out-1")
    git(tmp_path / "out-2", "pull", "origin", "live")
    project.app("values: {a: newer}")
    publish(project)
    project.run("render", "--push", "--output", tmp_path / "out-1")
    late.run("render", "--push", "--output", tmp_path / "out-2")
    assert "newer" in git(git_server.path("output"), "show", "live:dev/addons/app/release.yaml")
    assert "path: ./dev/root" in git(git_server.path("output"), "show", "live:dev/sync.yaml")


def test_a_lost_race_keeps_work_that_shares_a_commit_with_output(project, ci_clone):
    other = ci_clone()
    other.write("theirs.txt", "theirs")
    publish(other)
    project.app("values: {a: 1}")
    project.write("runbook.md", "mine")
    project.run("render", "--commit")
    project.git("add", "--all")
    project.git("commit", "--amend", "--no-edit")
    project.app("values: {a: 2}")
    project.run("render")
    project.commit()
    project.run("render", "--push")
    fresh = ci_clone("fresh")
    fresh.run("render", "--check")
    assert (fresh.release()["spec"]["values"], (fresh.root / "runbook.md").exists()) == ({"a": 2}, True)
    assert project.git("status", "--short") == ""


def test_a_lost_race_keeps_what_is_staged(project, ci_clone):
    other = ci_clone()
    other.write("theirs.txt", "theirs")
    publish(other)
    project.write("staged.txt", "staged")
    project.git("add", "staged.txt")
    project.run("render", "--push", code=4)
    assert project.git("status", "--short") == "A  staged.txt"


def test_pushing_the_output_of_uncommitted_inputs_warns(project, origin):
    project.app("values: {a: 1}")
    assert "inputs that are not committed" in project.run("render", "--push").stderr
