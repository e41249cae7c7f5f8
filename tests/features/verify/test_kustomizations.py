"""Every status of an addon's Kustomization that could mislead."""

import pytest

from tests.bed.stage import REVISION, run, said

KS = "Kustomization"
NEWER = "main@sha1:" + "d" * 40
RUNNING = said("Ready", "Unknown", "Progressing", "Reconciliation in progress")
CHECKING = said("Reconciling", True, "Progressing", "Running health checks")
RETRYING = said("Reconciling", True, "ProgressingWithRetry", "Running health checks")
WAITING = said("Ready", False, "DependencyNotReady", "dependency 'flux-system/stackgen' is not ready")
HEALTHY = said("Healthy", True, "Succeeded")


def change(project, stage):
    """New content for `config`, whose spec has reached the cluster."""
    project.edit("stacks/base/config.yaml", "name: one", "name: one, labels: {a: b}")
    project.run("render")
    stage.apply_root()


def test_a_healthy_cluster(project, stage, verdict):
    app = verdict("app")
    assert (app.brief, app["version"], app["revision"]) == ("ready", "1.0.0", REVISION)
    assert (
        app["digest"]
        == project.kustomizations()["app"]["spec"]["commonMetadata"]["annotations"]["stackgen/digest"]
    )
    assert app["checked"] == stage.get(KS, "app")["status"]["history"][0]["lastReconciled"]
    assert project.run("verify").stdout.split("\n")[1].split() == ["dev", "✓", "ready", "4", "ready"]


def test_ready_on_other_content_is_not_ready(project, stage, verdict):
    project.edit("stacks/base/stack.yaml", "1.0.0", "1.1.0")
    project.run("render")
    app = verdict("app")
    assert (app.brief, app["version"]) == ("progressing Outdated", "1.0.0")
    assert app["digest"] != app["expectedDigest"]


def test_ready_from_the_generation_before_is_not_ready(project, stage, verdict):
    change(project, stage)
    assert verdict("config").brief == "progressing Progressing"
    stage.heal(KS, "config")
    assert verdict().brief == "ready"


def test_a_kustomization_that_flux_never_saw(stage, verdict):
    stage.status(KS, "config", observedGeneration=-1, history=None)
    assert verdict("config")["state"] == "progressing"


def test_the_commit_does_not_matter(stage, verdict):
    stage.heal(KS, "config", lastAppliedRevision="refs/heads/main@sha1:" + "0" * 40)
    assert verdict().brief == "ready"


def test_a_periodic_run_is_progressing(stage, verdict):
    stage.status(KS, "config", RUNNING, CHECKING)
    assert verdict("config").brief == "progressing Progressing"


def test_ready_beside_reconciling_is_not_ready(stage, verdict):
    stage.status(KS, "config", said("Ready", True, "ReconciliationSucceeded"), CHECKING)
    assert verdict("config")["state"] == "progressing"


def test_an_unrelated_commit_leaves_all_ready(stage, verdict):
    for name in ("app", "web", "config", "extra"):
        stage.status(KS, name, WAITING, HEALTHY)
    assert verdict().brief == "ready"


def test_waiting_with_new_content_is_not_ready(project, stage, verdict):
    change(project, stage)
    stage.status(KS, "config", WAITING, HEALTHY, observed=False)
    assert verdict("config").brief == "progressing DependencyNotReady"


def test_a_commit_does_not_hide_a_failed_health_check(stage, verdict):
    stage.status(KS, "config", WAITING, RETRYING, said("Healthy", False, "HealthCheckFailed", "pod is down"))
    assert "pod is down" in verdict("config")["message"]
    assert verdict().brief == "failed HealthCheckFailed"


def test_a_commit_does_not_hide_a_failed_apply(stage, verdict):
    stage.status(KS, "config", WAITING, RETRYING, HEALTHY, history=[run("ReconciliationFailed")])
    assert verdict("config").brief == "failed ReconciliationFailed"


def test_an_overwritten_build_failure_is_not_ready(stage, verdict):
    """Only the left-over Reconciling shows it."""
    stage.status(KS, "config", WAITING, RETRYING, HEALTHY)
    assert verdict("config")["state"] == "progressing"


@pytest.mark.parametrize(
    "reason", ["ArtifactFailed", "BuildFailed", "ReconciliationFailed", "PruneFailed", "HealthCheckFailed"]
)
def test_a_failure_is_dated_by_its_condition(project, stage, verdict, reason):
    change(project, stage)
    stage.status(KS, "config", said("Ready", False, reason, "why", old=True), observed=False)
    assert verdict("config")["state"] == "progressing"
    stage.status(KS, "config", said("Ready", False, reason, "why"), observed=False)
    config = verdict("config")
    assert (config.brief, config["stalled"]) == (f"failed {reason}", False)


def test_a_failure_of_this_content_stays_failed_during_the_retry(project, stage, verdict):
    change(project, stage)
    stage.status(KS, "config", RUNNING, CHECKING, observed=False, history=[run("HealthCheckFailed")])
    assert verdict("config").brief == "failed HealthCheckFailed"


def test_a_commit_does_not_hide_the_failure_of_a_first_install(stage, verdict):
    retry = {"history": [run("HealthCheckFailed")], "lastAttemptedRevision": NEWER}
    stage.status(KS, "config", RUNNING, CHECKING, observedGeneration=-1, **retry)
    assert verdict("config").brief == "failed HealthCheckFailed"


def test_a_commit_does_not_hide_a_failed_run_that_began_after_the_change(project, stage, verdict):
    change(project, stage)
    retry = {"history": [run("HealthCheckFailed", seconds_ago=-30)], "lastAttemptedRevision": NEWER}
    stage.status(KS, "config", RUNNING, CHECKING, observed=False, **retry)
    assert verdict("config").brief == "failed HealthCheckFailed"


def test_a_failure_of_earlier_content_is_progressing(project, stage, verdict):
    change(project, stage)
    history = [run("HealthCheckFailed", seconds_ago=60)]
    stage.status(
        KS, "config", RUNNING, CHECKING, observed=False, history=history, lastAttemptedRevision=NEWER
    )
    assert verdict("config")["state"] == "progressing"


def test_a_cancelled_health_check_is_no_failure(stage, verdict):
    stage.status(KS, "config", said("Ready", False, "HealthCheckCanceled"), RETRYING)
    assert verdict("config").brief == "progressing HealthCheckCanceled"


def test_a_stall_has_its_generation_observed_with_nothing_applied(stage, verdict):
    stall = [said(type, type == "Stalled", "InvalidCELExpression", "bad") for type in ("Ready", "Stalled")]
    stage.status(KS, "config", *stall)
    stage.status(KS, "extra", WAITING, HEALTHY)
    assert verdict("config")["stalled"]
    assert verdict("extra")["blockedBy"] == ["config"]


@pytest.mark.parametrize(
    ("kind", "name", "addon", "command"),
    [
        (KS, "config", "config", "flux resume kustomization config -n flux-system"),
        (KS, "extra-source", "extra", "flux resume kustomization extra-source -n flux-system"),
        ("HelmRelease", "app", "app", "flux resume helmrelease app -n app"),
        ("OCIRepository", "app", "app", "flux resume source oci app-"),
        (KS, "stackgen", None, "flux resume kustomization stackgen -n flux-system"),
        ("GitRepository", "stackgen", None, "flux resume source git stackgen -n flux-system"),
    ],
)
def test_what_is_suspended_by_hand_stays_ready_in_flux(stage, verdict, kind, name, addon, command):
    stage.patch(kind, name, spec={"suspend": True})
    stage.heal(kind, name)
    found = verdict(addon)
    assert found.brief == "failed Suspended"
    assert command in found["hint"]
    assert ("paused" in found["hint"]) == bool(addon)


def test_an_addon_that_is_being_deleted(stage, verdict):
    stage.patch(KS, "config", metadata={"finalizers": ["example.com/hold"]})
    stage.delete(KS, "config")
    try:
        stage.heal(KS, "config")
        assert verdict("config").brief == "progressing Deleting"
    finally:
        stage.patch(KS, "config", metadata={"finalizers": None})
    assert verdict("config").brief == "missing NotFound"


def test_a_nested_kustomization_can_spoil_a_ready_parent(stage, verdict):
    stage.status(KS, "extra-source", said("Ready", False, "BuildFailed", "no such file"))
    assert "extra-source: no such file" in verdict("extra")["message"]


def test_paused_counts_once_it_has_reached_the_cluster(project, stage, verdict):
    project.cluster("addons: {app: {paused: true}}")
    project.run("render")
    assert verdict("app").brief == "progressing Outdated"
    stage.apply_root()
    assert verdict("app").brief == "progressing Pausing"
    stage.patch("HelmRelease", "app", spec={"suspend": True})
    stage.status("HelmRelease", "app", said("Ready", False, "UpgradeFailed"))
    stage.heal(KS, "app")
    assert (verdict("app").brief, verdict().brief) == ("paused", "ready")
