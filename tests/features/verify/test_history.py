"""What the checkout's commits add: the last good one, and the files that no digest covers."""

import pytest

from tests.bed.stage import artifact, run, said

KS, STACK = "Kustomization", "stacks/base/stack.yaml"
GOOD = "ReconciliationSucceeded"


def revision(commit):
    return f"main@sha1:{commit}"


@pytest.fixture
def commit(project, stage):
    """Renders and commits, and gives the commit."""

    def make():
        project.run("render")
        project.commit()
        return project.git("rev-parse", "HEAD")

    return make


def fail(stage, applied, *earlier):
    history = [run(GOOD, revision(each)) for each in (applied, *earlier)]
    failure = said("Ready", False, "HealthCheckFailed", "timeout")
    stage.status(KS, "web", failure, lastAppliedRevision=revision(applied), history=history)


def test_the_last_good_commit_and_what_has_changed_since(project, stage, commit, verdict, tmp_path):
    good = commit()
    project.edit(STACK, "version: 2.0.0}", "version: 2.1.0}\n    values: {image: {tag: broken}}")
    project.edit(STACK, "1.0.0", "1.5.0")
    bad = commit()
    stage.deploy()
    for passed in ([good], [bad, good]):  # The second died after Flux had passed it.
        fail(stage, *passed)
        found = verdict("web")["lastGood"]
        assert (found["commit"], found["changes"][0]) == (good, "version: 2.0.0 → 2.1.0")
        assert found["changes"][1:] == ['HelmRelease web/web spec.values.image.tag: nothing → "broken"']
    assert verdict("app")["lastGood"] is None
    text = project.run("verify", code=1).stdout
    assert f"last good on commit {good[:12]}, and since then:\n    version: 2.0.0 → 2.1.0" in text

    fail(stage, bad)
    assert f"{bad[:12]}, and nothing in it has changed since" in project.run("verify", code=1).stdout
    fail(stage, "f" * 40)
    assert "ffffffffffff, which this checkout lacks" in project.run("verify", code=1).stdout


def test_a_change_to_the_root_that_no_digest_covers(project, stage, commit, verdict):
    def apply(at):
        stage.heal("GitRepository", "stackgen", artifact=artifact(revision(at)))
        stage.heal(KS, "stackgen", lastAppliedRevision=revision(at))

    apply(commit())
    project.write("notes.txt", "unrelated")
    commit()
    assert verdict().brief == "ready"
    project.edit(STACK, "  web:\n", "  web:\n    flux: {kustomization: {metadata: {labels: {team: a}}}}\n")
    labelled = commit()
    assert (verdict().brief, verdict("web").brief) == ("progressing Outdated", "ready")
    waited = project.run("verify", "--wait", "--timeout=1s", "--interval=10ms", code=1)
    assert waited.stderr.count("dev: progressing") == 1
    apply(labelled)
    assert verdict().brief == "ready"


def test_namespace_metadata_is_in_the_digest_of_the_addon_that_sets_it(project, stage, verdict):
    for old, new in (
        ("  config:\n", "  config:\n    namespaceMetadata: {labels: {a: one}}\n"),
        ("one", "two"),
    ):
        project.edit(STACK, old, new)
        project.run("render")
        assert (verdict("config").brief, verdict("app").brief) == ("progressing Outdated", "ready")
        stage.deploy()
        assert verdict().brief == "ready"
