"""Races, refusals, and branches that others have touched."""

import os
import re
import subprocess
import sys

import pytest
import yaml

from stackgen.adapters.git import remote_branches
from tests.output.delivery.branches.origin import Origin, switch
from tests.project import REPO, Project


def set_value(project, value):
    project.app(f"values: {{a: {value}}}")
    project.commit()


def before_first_call(monkeypatch, step, other_job):
    original = getattr(remote_branches, step)

    def overtaken(*arguments):
        monkeypatch.setattr(remote_branches, step, original)
        other_job()
        return original(*arguments)

    monkeypatch.setattr(remote_branches, step, overtaken)


def values_over_time(origin):
    commits = origin.git("rev-list", "--reverse", "stackgen/dev").split()
    texts = (origin.git("show", f"{commit}:rendered/dev/addons/app/release.yaml") for commit in commits)
    return [[*yaml.safe_load_all(text)][-1]["spec"].get("values", {}).get("a") for text in texts]


@pytest.mark.parametrize("step", ["fetch_tips", "fetch_source", "push_branches"])
def test_a_slow_job_never_moves_a_branch_back(project, origin, monkeypatch, step):
    def newer_job():
        other = origin.clone("other", "--depth=1")
        set_value(other, 2)
        other.run("render", "--push")

    set_value(project, 1)
    before_first_call(monkeypatch, step, newer_job)
    origin.ship()
    assert values_over_time(origin) == [None, 2]


def test_a_slow_job_follows_a_revert_that_overtook_it(project, origin, monkeypatch):
    def revert():
        other = origin.clone("other")
        other.app()
        other.commit()
        assert other.json("render", "--push")["branches"] == []

    set_value(project, 1)
    before_first_call(monkeypatch, "push_branches", revert)
    origin.ship()
    assert origin.is_current("dev")


def test_a_refused_branch_holds_back_no_other_and_the_next_run_repairs_it(project, origin):
    origin.hook("if grep -q stackgen/dev; then echo it is protected; exit 1; fi")
    set_value(project, 1)
    said = origin.ship(code=4).stderr
    assert "stackgen/dev could not be updated" in said and "it is protected" in said
    assert origin.is_current("prod") and not origin.is_current("dev")
    origin.hook("")
    result = origin.clone("next", "--depth=1").json("render", "--push", "--cluster", "prod")
    assert (result["commit"], result["branches"]) == (None, ["stackgen/dev"])
    assert origin.is_current("dev")


def test_many_branches_take_few_processes_and_fit_a_hosts_limit(project, origin, tmp_path, monkeypatch):
    project.write("inventory/many.yaml", "\n---\n".join(f"kind: Cluster\nname: c{n}" for n in range(120)))
    project.commit()
    monkeypatch.setenv("GIT_TRACE", str(tmp_path / "trace"))
    project.run("render", "--push")
    monkeypatch.delenv("GIT_TRACE")
    commands = re.findall(r"built-in: git (\S+)", (tmp_path / "trace").read_text())
    assert commands.count("push") == 2 and len(commands) < 100
    assert not project.git("for-each-ref", "refs/stackgen/outgoing")
    origin.hook('test "$(wc -l)" -le 30')
    set_value(project, 1)
    assert len(project.json("render", "--push")["branches"]) == 122


@pytest.mark.parametrize("options", [["--depth=1"], ["--single-branch"]], ids=str)
def test_hand_edits_are_replaced_and_stay_in_the_history(origin, options):
    for name in ("dev", "prod"):
        editor = origin.clone(f"edit-{name}", f"--branch=stackgen/{name}")
        editor.write(f"rendered/{name}/root/extra.yaml", "a: b")
        editor.commit("Fix it by hand")
        editor.git("push")
    job = origin.clone("job", *options)
    (job.root / "inventory/prod.yaml").unlink()
    job.commit()
    said = job.run("render", "--push", "--allow-removal", "prod/*").stderr
    assert "hand edits on stackgen/dev, stackgen/prod were replaced" in said
    assert origin.is_current("dev") and origin.files("stackgen/prod") == []
    assert origin.log("dev")[1] == "Fix it by hand"
    assert (job.root / ".git/shallow").exists() == ("--depth=1" in options)


def test_a_branch_named_stackgen_stops_the_push(project, tmp_path):
    origin = Origin(tmp_path / "origin.git", project)
    project.git("push", "origin", "main", "main:stackgen")
    switch(project)
    assert "origin has a branch 'stackgen'" in origin.ship(code=4).stderr
    assert origin.files("main", "rendered") == []
    origin.git("branch", "--move", "stackgen", "tooling")
    origin.ship()
    assert origin.is_current("dev")


def test_other_peoples_and_other_fleets_branches_are_left_alone(project, origin):
    project.git("push", "origin", "main:refs/heads/stackgen/idea")
    before = origin.tips()
    second = Project.start(project.root / "second")
    second.edit("stackgen.yaml", "repository: {", "repository: {path: second/rendered, ")
    switch(second)
    for name in ("idea", "own"):
        second.cluster(name=name)
    project.commit()
    said = second.run("render", "--push", code=4).stderr
    assert "the output in 'rendered' on main: stackgen/dev" in said
    assert "work that stackgen didn't push: stackgen/idea" in said
    origin.ship()
    after = origin.tips()
    assert after.pop("own") and after == before and origin.files("stackgen/own")


def test_the_branches_survive_a_renamed_main_branch(project, origin):
    origin.git("branch", "--move", "main", "trunk")
    project.edit("stackgen.yaml", "repository: {", "repository: {branch: trunk, ")
    set_value(project, 1)
    origin.ship()
    assert values_over_time(origin) == [None, 1]


def test_commits_are_signed_if_git_is_set_to(project, origin, tmp_path):
    signer = tmp_path / "signer"
    signer.write_text("#!/bin/sh\ncat >/dev/null\nprintf '\\n[GNUPG:] SIG_CREATED \\n' >&2\necho SIGNED\n")
    signer.chmod(0o755)
    project.git("config", "gpg.program", signer)
    project.git("config", "commit.gpgSign", "true")
    set_value(project, 1)
    origin.ship()
    assert "gpgsig SIGNED" in origin.git("cat-file", "commit", "stackgen/dev")
    assert values_over_time(origin) == [None, 1]


def test_a_rollout_moves_the_branches_of_its_wave(project, origin):
    project.edit("inventory/all.yaml", "[base]", "{base: {channel: stable}}")
    for version in ("1.0.0", "1.1.0"):
        project.app(f"values: {{a: {version}}}")
        project.run("release", "base", version)
        project.run("promote", "base", version, "--channel", "stable")
        origin.ship()
    reports = project.root.parent / "report.json"
    reports.write_text(
        '{"apiVersion":"stackgen/v1","kind":"Report","time":"2026-01-01T00:00:00Z","clusters":[]}'
    )
    result = project.json("rollout", "step", "--push", "--reports", reports)
    moved = sorted({f"stackgen/{event['cluster']}" for event in result["events"] if event["cluster"]})
    assert result["branches"] == moved != []
    assert values_over_time(origin)[-1] == "1.1.0"


def test_the_matrix_in_the_docs(project, origin):
    [recipe] = re.findall(r"```yaml\n(jobs:.*?)```", (REPO / "docs/performance.md").read_text(), re.S)
    job = yaml.safe_load(recipe)["jobs"]["render"]
    names = ("dev", "prod", "zone", "9th")
    for name in (*names, "gone"):
        project.cluster(name=name)
    origin.ship()
    (project.root / "inventory/gone.yaml").unlink()
    project.config("allowRemoval: [{target: 'gone/*', reason: Closed}]")
    switch(project)
    set_value(project, 1)
    project.git("push", "origin", "main")
    script = f'stackgen() {{ "{sys.executable}" -m stackgen "$@"; }}\n{job["steps"][-1]["run"]}'
    clones = {
        x: origin.clone(f"job-{n}", "--depth=1") for n, x in enumerate(job["strategy"]["matrix"]["part"])
    }
    running = [
        subprocess.Popen(["sh", "-c", script], cwd=clone.root, env={**os.environ, "PART": part})
        for part, clone in clones.items()
    ]
    assert [process.wait() for process in running] == [0, 0, 0]
    origin.clone("check").run("render", "--check")
    assert all(map(origin.is_current, names)) and origin.files("stackgen/gone") == []
    assert values_over_time(origin) == [None, 1]
