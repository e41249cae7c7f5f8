"""A memory can be valid and still lack things, as after a careless merge. The output beside it shows that."""

from __future__ import annotations

import re
from collections.abc import Iterable

from stackgen.model import layout
from stackgen.output.state.cluster_state import AddonState, ClusterState

_LISTED = re.compile(rf"^    {layout.ADDON_LABEL}: ['\"]?([a-z0-9.-]+)".encode(), re.M)


def lacks_addons(state: ClusterState) -> bool:
    """Tells whether a state's addons and its files disagree."""
    folders = {path.split("/")[1] for path in state["files"] if path.startswith("addons/")}
    return folders != state["addons"].keys() or layout.SYNC_FILE not in state["files"]


def may_lack_more(state: ClusterState, addons_file: bytes) -> bool:
    """Tells from a quick look whether reading the whole output is worth it."""
    addons = state["addons"]
    if not addons.keys() >= {name.decode() for name in _LISTED.findall(addons_file)}:
        return True
    for path in state["files"]:
        top, name, rest = [*path.split("/", 2), "", ""][:3]
        if top == "addons" and rest == layout.RELEASE_FILE:
            nested = addons[name].get("nested", {}).keys() - {addons[name].get("appliedBy")}
            if "releases" not in addons[name] and not nested:
                return True
        elif top == "addons" and rest.startswith("manifests") and "objects" not in addons[name]:
            return True
    return False


def lacks_from(state: ClusterState, recovered: ClusterState) -> bool:
    """Tells whether the output has an addon, or a kind of an addon's objects, that the state lacks."""
    return any(
        name not in state["addons"]
        or any(key in addon and key not in state["addons"][name] for key in ("releases", "nested", "objects"))
        for name, addon in recovered["addons"].items()
    )


def piece_together(states: Iterable[ClusterState]) -> ClusterState:
    """Merges all that the states know. Where they disagree, the last counts."""
    *others, last = states
    addons, files = dict(last["addons"]), set(last["files"])
    for state in others:
        files.update(state["files"])
        for name, addon in state["addons"].items():
            addons[name] = _both(addon, addons[name]) if name in addons else addon
    return {**last, "addons": addons, "files": sorted(files)}


def _both(other: AddonState, addon: AddonState) -> AddonState:
    merged = addon.copy()
    if other["digest"] != addon["digest"]:  # it stands for neither content alone
        merged["digest"] = ""
    for cluster, pools in other.get("pools", {}).items():
        known = merged.get("pools", {})
        merged["pools"] = known | {cluster: sorted({*pools, *known.get(cluster, ())})}
    if releases := other.get("releases", {}) | addon.get("releases", {}):
        merged["releases"] = releases
    if nested := other.get("nested", {}) | addon.get("nested", {}):
        merged["nested"] = nested
    if objects := {*other.get("objects", ()), *addon.get("objects", ())}:
        merged["objects"] = sorted(objects)
    if balancers := {*other.get("balancers", ()), *addon.get("balancers", ())}:
        merged["balancers"] = sorted(balancers)
    return merged
