"""An addon that changes its name but keeps its Kustomization is, to Flux, the same addon."""

from __future__ import annotations

from stackgen.model.layout import ROOT
from stackgen.model.loss import Cause, Change
from stackgen.output.state.cluster_state import AddonState, ClusterState, new_names


def under_new_names(old: ClusterState, new: ClusterState) -> ClusterState:
    """Return the old state with its renamed addons under the names that they have in the new."""
    before, names = old["addons"], new_names(old, new)
    if not names:
        return old

    def renamed(addon: AddonState) -> AddonState:
        result = addon.copy()
        for key in ("dependsOn", "after"):
            if key in addon:
                result[key] = [names.get(name, name) for name in addon[key]]
        return result

    return {**old, "addons": {names.get(name, name): renamed(addon) for name, addon in before.items()}}


def departure(name: str, old: ClusterState, new: ClusterState) -> Cause:
    """Return the cause for an addon that is gone.

    If its twin arrives, the cause has that as `new`, and as `old` the `formerName` that would keep it.
    """
    before = old["addons"][name]
    twins = [
        x for x, after in new["addons"].items() if x not in old["addons"] and _alike(name, before, x, after)
    ]
    if len(twins) != 1:
        return Cause(Change.ADDON_GONE)
    twin, former = twins[0], before["kustomization"].rpartition("/")[2]
    if "link" in old:  # a spoke's names start as that of its root does
        former = former.removeprefix(old["root"].rpartition("/")[2].removesuffix(ROOT))
    if family := new["addons"][twin].get("instanceOf"):
        key = twin.removeprefix(family)
        twin, former = (family, former.removesuffix(key)) if former.endswith(key) else (twin, former)
    return Cause(Change.ADDON_GONE, name, former, twin)


def _alike(name: str, before: AddonState, other: str, after: AddonState) -> bool:
    """Say whether two addons install the same charts, the same objects, or a source of the same version."""
    if "serves" in before or "serves" in after:  # each release has its own
        return False
    if "instanceOf" in before and "instanceOf" in after:
        keys = name.removeprefix(before["instanceOf"]), other.removeprefix(after["instanceOf"])
        if keys[0] != keys[1] or before["instanceOf"] == after["instanceOf"]:
            return False
    return bool(content := _content(before)) and content == _content(after)


def _content(addon: AddonState) -> list[str]:
    charts = sorted(release["chart"] for release in addon.get("releases", {}).values())
    source = [addon["version"]] if "nested" in addon and "version" in addon else []
    return charts or source or addon.get("objects", [])
