"""An addon that changes its name but keeps its Kustomization is, to Flux, the same addon."""

from __future__ import annotations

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
