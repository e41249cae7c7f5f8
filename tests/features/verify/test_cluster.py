"""What is wrong with a cluster as a whole, though each addon says Ready."""

import shutil

from tests.bed.stage import artifact, said

KS, GIT = "Kustomization", "GitRepository"


def test_a_dead_source(project, stage, verdict):
    message = "unable to clone 'https://bot:hunter2@git.example.com/fleet.git'"
    stage.status(
        GIT,
        "stackgen",
        *(said(t, t != "Ready", "GitOperationFailed", message) for t in ("Ready", "FetchFailed")),
    )
    cluster = verdict()
    assert cluster.brief == "failed GitOperationFailed" and "credentials" in cluster["hint"]
    assert {addon["state"] for addon in cluster["addons"]} == {"ready"}
    for command in (["verify"], ["verify", "-o", "json"], ["verify", "-o", "junit"], ["report", "-"]):
        output = project.run(*command, code=None).output
        assert "unable to clone" in output and "hunter2" not in output


def test_a_root_that_lags_behind_its_source(stage, verdict):
    stage.heal(GIT, "stackgen", artifact=artifact("main@sha1:" + "e" * 40))
    cluster = verdict()
    assert cluster.brief == "progressing RootBehind"
    assert "e" * 40 in cluster["message"] and "workers" in cluster["hint"]


def test_a_failing_root(stage, verdict):
    stage.status(KS, "stackgen", said("Ready", False, "ReconciliationFailed", "dry-run failed"))
    assert verdict().brief == "failed ReconciliationFailed"


def test_the_objects_of_sync_yaml_were_deleted(stage, verdict):
    stage.delete(GIT, "stackgen")
    assert verdict().brief == "missing SourceNotFound"
    stage.delete(KS, "stackgen")
    assert verdict().brief == "missing RootNotFound"
    assert "dev/sync.yaml" in verdict()["hint"]


def test_no_objects_at_all(project, stage, verdict):
    stage.close()
    assert {addon["state"] for addon in verdict()["addons"]} == {"missing"}
    assert "sync.yaml" in project.run("verify", code=1).stdout


def test_a_leftover(project, stage, verdict):
    project.cluster("addons: {web: {enabled: false}}")
    project.run("render")
    assert verdict().brief == "progressing Leftover"
    stage.apply_root()
    cluster = verdict()
    assert cluster.brief == "failed Leftover"
    assert "`flux delete kustomization web -n flux-system` uninstalls it" in cluster["hint"]
    stage.delete(KS, "web")
    assert verdict().brief == "ready"


def test_other_peoples_objects_are_ignored(stage, verdict):
    ours = stage.get(KS, "web")
    stage.put({**ours, "metadata": {"name": "theirs", "namespace": "flux-system"}})
    stage.status(KS, "theirs", said("Ready", False, "BuildFailed"))
    assert verdict().brief == "ready"


def test_a_context_that_leads_to_another_cluster(project, stage, verdict):
    project.cluster("context: dev", name="prod")
    project.run("render")
    assert verdict(None, "--cluster=prod").brief == "failed WrongCluster"


def test_a_cluster_with_no_output(project, stage, verdict):
    shutil.rmtree(project.root / "rendered")
    assert verdict().brief == "missing NotRendered"


def test_a_cluster_that_cannot_be_loaded_is_not_passed_over(project, stage):
    project.cluster("contxt: prod", name="prod")
    assert "contxt" in project.run("verify", code=2).stderr
    project.run("verify", "--cluster=dev")


def test_renamed_objects_are_followed(project, stage, verdict):
    stage.close()
    project.cluster("addons: {web: {flux: {kustomization: {metadata: {name: old-web}}}}}")
    project.run("render", "--allow-removal=dev/web")
    stage.deploy()
    stage.status(KS, "old-web", said("Ready", False, "BuildFailed"))
    assert verdict("web").brief == "failed BuildFailed"
