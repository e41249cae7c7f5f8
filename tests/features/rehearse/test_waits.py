"""Which of Helm's waits a rehearsal shortens."""

from types import SimpleNamespace

import pytest

from stackgen.deep.content.contents import Contents, Item
from stackgen.features.rehearse.change import Output
from stackgen.features.rehearse.delivery import Addons
from stackgen.features.rehearse.waits import LEGACY, NO_HOOKS, NO_WAIT, shorten_waits


def release_crd(**fields):
    schema = {"openAPIV3Schema": {"properties": {"spec": {"properties": fields}}}}
    return {"spec": {"group": "helm", "names": {"kind": "HelmRelease"}, "versions": [{"schema": schema}]}}


def item(kind, hook=None, **spec):
    metadata = {"name": "a", "annotations": {"helm.sh/hook": hook} if hook else {}}
    api = {"Pod": "v1", "Job": "batch/v1"}.get(kind, "apps/v1")
    return Item({"apiVersion": api, "kind": kind, "metadata": metadata, "spec": spec}, "chart", "release")


def shortcuts(items, spec=None, changed=("app",), crd=None):
    contents = Contents(owners={"release": {"spec": spec or {}}}, packages={"release": None})
    sides = [Addons(Output(), {"app": contents}, False, held={("app", "release"): items}) for _ in range(2)]
    shorten_waits(SimpleNamespace(changed=changed), *sides, [crd or release_crd(waitStrategy={})])
    return [side.shortcuts.get("release", {}) for side in sides]


def test_only_the_base_goes_without_a_wait():
    assert shortcuts([item("Deployment"), item("Pod", "test")]) == [LEGACY | NO_WAIT, LEGACY]


def test_an_unchanged_release_is_the_same_on_both_sides():
    assert shortcuts([item("Deployment")], changed=()) == [LEGACY | NO_WAIT] * 2


def test_an_installations_hooks_need_the_wait():
    assert shortcuts([item("Job", "post-install", ttlSecondsAfterFinished=60)]) == [LEGACY] * 2


@pytest.mark.parametrize(("events", "skipped"), [("post-install", NO_HOOKS), ("pre-install,pre-upgrade", {})])
def test_the_base_skips_a_hook_that_goes_and_that_no_upgrade_runs(events, skipped):
    hook = item("Job", events)
    hook.data["metadata"]["annotations"]["helm.sh/hook-delete-policy"] = "hook-succeeded"
    assert shortcuts([hook]) == [LEGACY | skipped, LEGACY]


def test_a_flux_without_strategies_is_given_none():
    assert shortcuts([item("Deployment")], crd=release_crd()) == [NO_WAIT, {}]


@pytest.mark.parametrize(
    ("items", "spec"),
    [
        ([item("Pod")], {}),
        ([item("DaemonSet", updateStrategy={"type": "OnDelete"})], {}),
        ([item("Job", ttlSecondsAfterFinished=60)], {}),
        ([item("Job", "pre-upgrade", ttlSecondsAfterFinished=0)], {}),
        ([], {"waitStrategy": {"name": "poller"}}),
        ([], {"healthCheckExprs": [{"kind": "Deployment"}]}),
    ],
)
def test_a_wait_that_could_end_otherwise_stays(items, spec):
    assert shortcuts(items, spec) == [{}, {}]
