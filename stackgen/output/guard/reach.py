"""Changes that don't travel in a release, and so reach every wave at once."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from stackgen.base.errors import join_names
from stackgen.model.fleet import Fleet
from stackgen.model.inputs.rollout import wave_of
from stackgen.output.state.cluster_state import ClusterState

_NO_WAVE = "(none)"


class SkippedWaves(NamedTuple):
    message: str
    clusters: list[str]
    strict: bool


def changed_addons(old: ClusterState, new: ClusterState) -> list[str]:
    """List a cluster's addons that come, go or change. What a hub holds for its spokes is not its own."""
    before, after = (
        {(name, addon["digest"]) for name, addon in state["addons"].items() if "serves" not in addon}
        for state in (old, new)
    )
    return sorted({name for name, _ in before ^ after})


def outside_rollouts(old: ClusterState | None, new: ClusterState | None, *, resynced: bool) -> list[str]:
    """List the stacks whose waves a cluster's change passes by: it is no rollout's move, or leaves a channel.

    `resynced` says that its sync.yaml changes.
    """
    if not old or not new:
        return []
    before, after = old.get("stacks", {}), new.get("stacks", {})
    was, now = ({n: x["channel"] for n, x in side.items() if "channel" in x} for side in (before, after))
    # One that is pinned to the release that it has takes nothing new, now or later.
    left = {
        n for n in was if was[n] != now.get(n) and after.get(n, {}).get("release") != before[n]["release"]
    }
    moved = any(was.get(name) == now[name] and before[name] != after[name] for name in now)
    changed = not moved and (resynced or changed_addons(old, new))
    return sorted({*was, *now} if changed else left)


def skipped_waves(
    fleet: Fleet, reached: Mapping[str, Iterable[str]], addons: Collection[str] = ()
) -> SkippedWaves | None:
    """Say once that a change to `addons` reaches several waves. `reached` has the stacks by cluster."""
    by_stack: dict[str, list[str]] = {}
    for cluster, stacks in () if fleet.rollout.is_staged else reached.items():
        for stack in stacks:
            by_stack.setdefault(stack, []).append(cluster)
    hits = {
        stack: waves
        for stack, names in sorted(by_stack.items())
        if (waves := _waves_hit(fleet, stack, names))
    }
    strict = [stack for stack in hits if fleet.rollout.policy(stack).strict]
    if not (stacks := strict or [*hits]):
        return None
    owners = {x.name for x in fleet.all_stacks if not x.layer.addons.keys().isdisjoint(addons)}
    first = min(stacks, key=lambda stack: stack not in owners)
    what = f"the change to {join_names(sorted(addons))}" if addons else "this change"
    whose = f" of stack {first}" if fleet.rollout.has_own_waves(first) else ""
    return SkippedWaves(
        f"{what} is in no release, so it reaches the waves {hits[first]}{whose} at once",
        sorted({name for stack in stacks for name in by_stack[stack]}),
        bool(strict),
    )


def _waves_hit(fleet: Fleet, stack: str, clusters: list[str]) -> str | None:
    """Name a stack's waves that these clusters are in, if those are several."""
    waves = fleet.rollout.policy(stack).waves
    hit = {wave.name if (wave := wave_of(waves, fleet.clusters[x].labels)) else _NO_WAVE for x in clusters}
    names = [name for name in (*(wave.name for wave in waves), _NO_WAVE) if name in hit]
    return join_names(names, 6) if len(names) > 1 else None
