"""What a change does to the machines of Cluster API clusters."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from stackgen.base.tree import as_text
from stackgen.model.fleet import WORKING_COPY, Fleet
from stackgen.model.flux_names import CLUSTER_API
from stackgen.model.layout import cluster_in, hub_of
from stackgen.model.loss import IMPOSSIBLE, Cause, Change, Consequence, Effect, Loss
from stackgen.output.guard.effects import Finding
from stackgen.output.state.cluster_state import AddonState, ClusterState


def dropped_pools(before: AddonState, after: AddonState) -> Iterator[Finding]:
    """Yield the worker pools that leave a Cluster which stays. To Cluster API, a new name is a new pool."""
    for cluster, pools in before.get("pools", {}).items():
        staying = after.get("pools", {}).get(cluster, pools)
        for pool in (pool for pool in pools if pool not in staying):
            yield (
                Cause(Change.REMOVED, f"the {pool} of Cluster {cluster}"),
                Consequence(Effect.MACHINES_DELETED),
            )


def unkept_releases(
    folder: str, old: ClusterState, new: ClusterState | None, fleet: Fleet, going: Collection[str]
) -> Iterator[Loss]:
    """Refuse to leave a spoke's Cluster running on a release that nothing in git keeps on its hub.

    The hub would delete the release's templates and images, now or when its last other spoke moves on.
    `going` are the folders that leave the output; a hub among them prunes nothing.
    """
    hub = hub_of(folder)
    if not hub or not old.get("uses") or hub in going or hub in fleet.retired:
        return
    addons = new["addons"].values() if new else ()
    followed = {each for addon in addons if not addon.get("paused") for each in _clusters(addon)}
    paused = {each for addon in addons if addon.get("paused") for each in _clusters(addon)}
    for name, addon in old["addons"].items():
        if left := _clusters(addon) - followed:
            kept = _prepared(fleet, hub) | set(new.get("uses", ()) if new and left <= paused else ())
            change = Change.PAUSED_ON_RELEASE if left <= paused else Change.CLUSTER_LEFT
            for release in (each for each in old["uses"] if each not in kept):
                stack, _, version = release.partition("/")
                cause = Cause(change, hub, stack, version or WORKING_COPY)
                yield Loss(
                    cluster_in(folder), name, cause, Consequence(Effect.LOSES_RELEASE), consent=IMPOSSIBLE
                )


def _clusters(addon: AddonState) -> set[str]:
    return {text for text in addon.get("objects", ()) if text.startswith(f"{CLUSTER_API}/Cluster/")}


def _prepared(fleet: Fleet, hub: str) -> set[str]:
    listed = fleet.hubs[hub].cluster.document.get("prepare") if hub in fleet.hubs else None
    return {
        title
        for stack, versions in (listed or {}).items()
        for version in map(as_text, versions if isinstance(versions, list) else ())
        for title in (f"{stack}/{version}", *([stack] if version == WORKING_COPY else ()))
    }
