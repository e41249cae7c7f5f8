"""`--wait`, JUnit, and messages that try to be more than text."""

from xml.etree import ElementTree

import pytest

from stackgen.features.verify.verifier import Verifier, VerifyOptions
from stackgen.model.selection import Selection
from tests.bed.stage import said

KS = "Kustomization"
RUNNING = said("Ready", "Unknown", "Progressing")


def wait(project, *steps):
    """Takes one step after each look at the cluster. Gives the last verdict, and the state at each look."""
    seen, remaining = [], list(steps)

    def watcher(latest, _total):
        seen.append(latest["dev"].state)
        if remaining:
            remaining.pop(0)()

    report = Verifier.load(project.root, Selection(), VerifyOptions()).wait(120, 0.01, watcher)
    assert report.clusters[0].state == seen[-1]
    return seen


def test_wait_outlasts_a_failure_that_flux_retries_and_then_looks_again(project, stage):
    def fail():
        stage.status(KS, "app", said("Ready", False, "HealthCheckFailed"))

    fail()
    assert wait(project, fail, fail, lambda: stage.heal(KS, "app")) == [*["failed"] * 3, "ready", "ready"]


def test_a_periodic_run_during_the_last_look_does_not_start_the_wait_again(project, stage):
    run, heal = lambda: stage.status(KS, "app", RUNNING), lambda: stage.heal(KS, "app")
    run()
    assert wait(project, heal, run, heal, run) == ["progressing", "ready", "progressing", "ready"]


def test_wait_ends_on_a_failure_that_flux_will_not_retry(project, stage):
    stage.status(
        "HelmRelease", "app", said("Ready", False, "UpgradeFailed"), said("Stalled", True, "RetriesExceeded")
    )
    assert wait(project) == ["failed", "failed"]


def test_the_timeout_gives_the_last_verdict(project, stage):
    stage.status(KS, "app", RUNNING)
    result = project.run("verify", "--wait", "--timeout=1s", "--interval=100ms", code=1)
    assert "app on dev: progressing" in result.stdout
    assert result.stderr.count("dev: progressing") == 1


@pytest.mark.parametrize("option", ["--timeout=soon", "--timeout=0", "--cluster=nope", "--kubeconfig=nope"])
def test_bad_usage(project, kubeconfig, option):
    assert option.split("=")[1] in project.run("verify", option, code=2).stderr


def test_junit(project, stage):
    project.cluster("addons: {config: {paused: true}}")
    project.cluster(name="far")
    project.run("render")
    stage.deploy()
    stage.status(KS, "web", said("Ready", False, "BuildFailed", "]]></failure><x/> \x1b[2J & more"))
    suites = ElementTree.fromstring(project.run("verify", "-o", "junit", code=1).stdout)
    assert [suites.get(key) for key in ("tests", "failures", "errors", "skipped")] == ["9", "1", "5", "1"]
    failure = suites.find("testsuite[@name='dev']/testcase[@name='web']/failure")
    assert "]]></failure><x/> \ufffd[2J & more" in failure.text


def test_a_message_does_not_drive_the_terminal(project, stage):
    stage.status(KS, "web", said("Ready", False, "BuildFailed", "\x1b]0;title\x07 [bold]x[/bold]"))
    assert r"\x1b]0;title\x07 [bold]x[/bold]" in project.run("verify", code=1).stdout
