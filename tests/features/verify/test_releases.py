"""HelmReleases and sources explain a verdict or make it worse, never better."""

import pytest

from tests.bed.stage import artifact, said

HR, KS = "HelmRelease", "Kustomization"
RUNNING = said("Ready", "Unknown", "Progressing", "Reconciliation in progress")
ROLLED_BACK = (
    said("Ready", False, "RollbackSucceeded", "Helm rollback to previous release succeeded"),
    said("Released", False, "UpgradeFailed", "Helm upgrade failed: field is immutable"),
    said("Remediated", True, "RollbackSucceeded"),
)
GAVE_UP = said("Stalled", True, "RetriesExceeded", "Failed to upgrade after 3 attempt(s)")


def test_a_healthy_release_does_not_help_a_failing_kustomization(stage, verdict):
    stage.status(KS, "app", said("Ready", False, "PruneFailed"))
    assert verdict("app").brief == "failed PruneFailed"


def test_a_rollback_shows_the_cause_and_not_its_own_success(stage, verdict):
    stage.status(HR, "app", *ROLLED_BACK)
    app = verdict("app")
    assert (app.brief, app["stalled"]) == ("failed UpgradeFailed", False)
    assert app["message"].endswith("field is immutable (rolled back)")
    stage.status(HR, "app", *ROLLED_BACK, GAVE_UP)
    app = verdict("app")
    assert app["stalled"] and "flux reconcile helmrelease app -n app --reset" in app["hint"]


def test_a_retry_keeps_the_failure(stage, verdict):
    stage.status(HR, "app", RUNNING, said("Released", False, "InstallFailed", "no"), observed=False)
    assert verdict("app").brief == "failed InstallFailed"


def test_released_with_failed_tests(stage, verdict):
    stage.status(HR, "app", said("Ready", False, "TestFailed"), said("Released", True, "UpgradeSucceeded"))
    assert verdict("app").brief == "failed TestFailed"


def test_a_periodic_run_of_a_release_keeps_it_ready(stage, verdict):
    stage.status(HR, "app", said("Ready", True, "UpgradeSucceeded"), said("Reconciling", True, "Progressing"))
    assert verdict().brief == "ready"


def test_a_release_that_is_behind_its_spec(stage, verdict):
    stage.patch(HR, "app", spec={"values": {"edited": True}})
    assert verdict("app")["state"] == "progressing"


def test_a_stall_of_earlier_content_is_progressing(project, stage, verdict):
    stage.status(HR, "app", *ROLLED_BACK, GAVE_UP)
    project.edit("stacks/base/stack.yaml", "1.0.0", "1.0.1")
    project.run("render")
    assert not verdict()["stalled"]
    stage.apply_root()
    app = verdict("app")
    assert (app["state"], app["stalled"]) == ("progressing", False)


@pytest.mark.parametrize("kind", [HR, "OCIRepository"])
def test_a_deleted_object_under_a_ready_kustomization(stage, verdict, kind):
    stage.delete(kind, "app")
    app = verdict("app")
    assert app.brief == "missing NotFound" and app["message"].startswith(kind)


def test_a_missing_tag_is_named_while_the_kustomization_waits(stage, verdict):
    failed = [
        said(t, t != "Ready", "OCIArtifactPullFailed", "1.0.0: not found") for t in ("Ready", "FetchFailed")
    ]
    stage.status("OCIRepository", "app", *failed)
    stage.status(HR, "app", said("Ready", False, "SourceNotReady"))
    stage.status(KS, "app", RUNNING)
    assert verdict("app").brief == "failed OCIArtifactPullFailed"


def test_a_source_that_is_still_fetching_is_no_failure(stage, verdict):
    stage.status("OCIRepository", "app", RUNNING, observed=False, artifact=None)
    stage.status(HR, "app", said("Ready", False, "SourceNotReady", "does not have an artifact"))
    assert verdict("app").brief == "progressing SourceNotReady"


def test_a_missing_chart_version_counts_once_the_index_is_fresh(stage, verdict):
    spec = {**stage.get(HR, "web")["spec"]["chart"]["spec"], "interval": "1m"}
    spec["sourceRef"] = {"kind": "HelmRepository", "name": "web"}
    metadata = {"name": "web-web", "namespace": "web"}
    stage.put(
        {"apiVersion": "source.toolkit.fluxcd.io/v1", "kind": "HelmChart", "metadata": metadata, "spec": spec}
    )
    absent = [said(t, t != "Ready", "InvalidChartReference", "no 2.0.0") for t in ("Ready", "Stalled")]
    stage.status("HelmChart", "web-web", *absent, observedSourceArtifactRevision="sha256:1")
    stage.status(HR, "web", said("Ready", False, "SourceNotReady"))
    stage.heal("HelmRepository", "web", artifact=artifact("sha256:1"), lastHandledReconcileAt="1.0.0")
    assert verdict("web")["state"] == "progressing"
    stage.heal("HelmRepository", "web", artifact=artifact("sha256:1"), lastHandledReconcileAt="2.0.0")
    assert verdict("web").brief == "failed InvalidChartReference"


def test_an_oci_helm_repository_never_has_a_status(stage, verdict):
    stage.patch("HelmRepository", "web", spec={"type": "oci", "url": "oci://example.com/charts"})
    stage.status("HelmRepository", "web", observed=False, artifact=None)
    assert verdict().brief == "ready"


def test_one_failing_release_and_five_addons_that_wait_for_it(project, stage, verdict):
    more = [f"  more-{n}: {{manifests: [m{n}.yaml], dependsOn: [extra]}}\n" for n in range(3)]
    for number in range(3):
        project.write(
            f"stacks/base/m{number}.yaml",
            f"{{apiVersion: v1, kind: Namespace, metadata: {{name: m{number}}}}}",
        )
    project.edit("stacks/base/stack.yaml", "addons:\n", "addons:\n" + "".join(more))
    project.run("render")
    stage.deploy()
    stage.status(HR, "app", *ROLLED_BACK)
    stage.status(KS, "app", RUNNING, observed=False)
    waiting = ["config", "extra", "more-0", "more-1", "more-2"]
    for name in waiting:
        stage.status(KS, name, said("Ready", False, "DependencyNotReady"), observed=False)

    cluster = verdict()
    assert cluster["message"].startswith("app: HelmRelease app/app: Helm upgrade failed")
    assert {a["name"]: a["blockedBy"] for a in cluster["addons"] if a["blockedBy"]} == {
        n: ["app"] for n in waiting
    }
    text = project.run("verify", code=1).stdout
    assert text.count("field is immutable") == 1
    assert f"blocks {', '.join(waiting)}" in text
