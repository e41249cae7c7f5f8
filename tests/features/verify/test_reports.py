"""Reports that agents push or serve, and `report --reports`."""

import json
from contextlib import closing

import pytest

from stackgen.base.errors import Problems
from stackgen.features.verify.reports import read_reports
from tests.bed import git, waiting
from tests.bed.agent import Agent
from tests.bed.stage import Stage, said, timestamp
from tests.project import Project


def states(project, *sources):
    report = project.json("report", *(f"--reports={source}" for source in sources))
    return {
        cluster["name"]: f"{cluster['state']} {cluster['reason']}".strip() for cluster in report["clusters"]
    }


def pushes(git_server, name):
    repository = git_server.path("reports")
    branch = git.run(repository, "for-each-ref", "--format=%(refname)", f"refs/heads/reports/{name}")
    return int(git.run(repository, "rev-list", "--count", branch)) if branch else 0


def test_two_clusters_push_to_one_repo_on_change_and_on_a_heartbeat(
    project, stage, apiserver, git_server, tmp_path
):
    url = git_server.create("reports")
    project.write("inventory/all.yaml", "kind: Group\nname: all\nselector: '!own'\nstacks: [base]")
    project.cluster(
        "labels: {own: x}\nflux: {namespace: flux-edge}\n"
        "addons: {one: {manifests: [../stacks/base/config.yaml]}}",
        name="edge",
    )
    project.run("render")
    assert states(project, url) == {"dev": "unreachable NoReport", "edge": "unreachable NoReport"}
    with (
        closing(Stage(apiserver, project.root / "rendered/edge")) as edge,
        Agent(tmp_path / "dev", f"--push-url={url}", "--heartbeat=1h") as on_change,
        Agent(
            tmp_path / "edge", f"--push-url={url}", "--heartbeat=500ms", "--root=flux-edge/stackgen"
        ) as beating,
    ):
        edge.deploy()
        waiting.until(lambda: states(project, url) == {"dev": "ready", "edge": "ready"}, "both reports")
        stage.heal("Kustomization", "web", lastAppliedRevision="main@sha1:" + "f" * 40)  # is no change
        beats = pushes(git_server, "edge")
        waiting.until(lambda: pushes(git_server, "edge") > beats + 2, "heartbeats")
        assert pushes(git_server, "dev") == 1

        stage.status("Kustomization", "web", said("Ready", False, "BuildFailed"))
        waiting.until(lambda: states(project, url)["dev"] == "failed BuildFailed", "the change")
        assert pushes(git_server, "dev") == 2
        assert on_change.events("push-failed") == beating.events("push-failed") == []


def test_a_push_is_tried_again(project, stage, git_server, tmp_path):
    url = f"{git_server.url}/reports.git".replace("://", "://bot:hunter2@")
    with Agent(tmp_path / "agent", f"--push-url={url}", "--heartbeat=500ms") as agent:
        waiting.until(lambda: agent.events("push-failed"), "a failed push")
        assert "stackgen_push_failures_total 0.0" not in agent.client.get("/metrics").text
        refused = project.run("report", "-", f"--reports={url}", code=4).output
        git_server.create("reports")
        waiting.until(lambda: pushes(git_server, "dev"), "a push")
        assert "hunter2" not in agent.log.read_text() + refused


def test_an_agents_url(project, stage, tmp_path):
    with Agent(tmp_path / "agent") as agent:
        agent.reaches("ready")
        assert states(project, agent.url) == {"dev": "ready"}
    assert states(project, agent.url) == {"dev": "unreachable NoReport"}


@pytest.fixture
def saved(project, stage, tmp_path):
    """Writes the healthy cluster's report, with some fields replaced."""
    report = project.json("verify")
    (tmp_path / "reports").mkdir()

    def save(name="dev.json", **fields):
        (tmp_path / "reports" / name).write_text(json.dumps(report | fields))
        return tmp_path / "reports" / name

    return save


def test_a_green_report_of_other_content_is_not_green(project, saved):
    file = saved()
    assert states(project, file) == {"dev": "ready"}
    project.edit("stacks/base/stack.yaml", "1.0.0", "1.1.0")
    project.run("render")
    assert states(project, file) == {"dev": "progressing Outdated"}


@pytest.mark.parametrize("age", [3600, -3600])
def test_an_old_report_is_not_believed_with_or_without_a_checkout(project, saved, tmp_path, age):
    file = saved(time=timestamp(age))
    assert states(project, file) == states(Project(tmp_path), file) == {"dev": "unreachable OldReport"}


def test_the_newest_wins_and_a_bad_one_among_many_is_a_warning(project, saved):
    saved("a.json", time=timestamp(20))
    newest = saved("b.json", time=timestamp(10), fromANewerAgent=True)
    saved("c.json", time=timestamp(30))
    bad = saved("d.json", apiVersion="stackgen/v2")
    problems = Problems()
    assert read_reports([str(bad.parent)], problems)["dev"].source == str(newest)
    assert [problem.warning for problem in problems] == [True]
    assert "upgrade stackgen" in project.run("report", "-", f"--reports={bad}", code=2).stderr
