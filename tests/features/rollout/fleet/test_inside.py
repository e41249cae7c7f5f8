"""Skipping commits deletes nothing inside a chart that the commits themselves keep."""

import pytest

from tests.features.deep.charts import LOCAL, chart, keep
from tests.features.deep.test_guard import CLAIM, KEEP, annotated

KEPT = annotated(CLAIM, KEEP)


@pytest.fixture
def ship(fleet, monkeypatch, tmp_path, helm, kustomize):
    """Merges a version of a chart that holds some objects. All clusters start on one with a claim."""
    monkeypatch.setenv("PATH", f"{helm.parent}:{kustomize.parent}", prepend=":")
    monkeypatch.setenv("STACKGEN_CACHE", str(tmp_path / "cache"))

    def merge(version, held, *options):
        keep(fleet, chart({"templates/held.yaml": held}))
        fleet.stack(f"addons:\n  db: {{namespace: db, {LOCAL}, values: {{v: {version}}}}}")
        fleet.origin.ship(*options)

    merge(0, CLAIM, "--allow-removal", "*/*")
    fleet.finish()
    fleet.settings(top="deep: true")
    return merge


def versions_run(fleet):
    seen = [fleet.has("db")]
    for _ in range(8):
        fleet.step()
        seen.append(fleet.has("db"))
    return {tuple(dict.fromkeys(each)) for each in zip(*seen, strict=True)}


def test_no_cluster_skips_the_commit_that_keeps_an_object(fleet, ship):
    ship(1, CLAIM)
    ship(2, KEPT)
    ship(3, "")
    assert versions_run(fleet) == {(0, 2, 3)}


def test_a_loss_that_had_consent_is_no_reason_to_stop(fleet, ship):
    ship(1, CLAIM)
    ship(2, "", "--allow-removal", "*/db")
    ship(3, "")
    assert versions_run(fleet) == {(0, 3)}


def test_a_chart_that_cannot_be_built_skips_nothing(fleet, ship):
    ship(1, CLAIM)
    ship(2, "{{ fail `no` }}", "--no-deep")
    fleet.step()
    assert fleet.has("db") == [1, 0, 0]
    assert "db skips no version, as it can't be looked into" in fleet.said


def test_no_cluster_skips_the_commit_that_resumes_a_release_with_a_newly_kept_object(fleet, ship):
    ship(1, CLAIM)
    keep(fleet, chart({"templates/held.yaml": KEPT}))
    fleet.stack(f"addons:\n  db: {{namespace: db, {LOCAL}, paused: true, values: {{v: 2}}}}")
    fleet.origin.ship()
    ship(3, KEPT)
    ship(4, "")
    assert versions_run(fleet) == {(0, 3, 4)}


@pytest.mark.parametrize(("held", "expected"), [(KEPT, (0, 1, 2)), (CLAIM, (0, 2))], ids=["kept", "plain"])
def test_a_pause_waits_only_for_an_annotation_that_keeps_an_object(fleet, ship, held, expected):
    ship(1, held)
    fleet.stack(f"addons:\n  db: {{namespace: db, {LOCAL}, paused: true, values: {{v: 2}}}}")
    fleet.origin.ship()
    assert versions_run(fleet) == {expected}


@pytest.mark.parametrize(("value", "expected"), [("disabled", (1, 2, 3)), ("enabled", (1, 3))])
def test_so_it_does_for_a_manifest_with_no_look_inside(fleet, value, expected):
    def merge(version, annotations, more=""):
        claim = (
            f"apiVersion: v1\nkind: PersistentVolumeClaim\nmetadata: {{name: a, annotations: {annotations}}}"
        )
        fleet.write("stacks/base/claim.yaml", claim)
        fleet.addons["db"] = f"manifests: [claim.yaml], {more}"
        fleet.merge(db=version)

    merge(1, {})
    fleet.finish()
    merge(2, annotations := {"kustomize.toolkit.fluxcd.io/prune": value})
    merge(3, annotations, "paused: true")
    assert versions_run(fleet) == {expected}
