"""Changes that don't travel in a release, and so reach every wave at once."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from stackgen.base.errors import join_names
from stackgen.model.fleet import Fleet
from stackgen.model.inputs.rollout import wave_of
from stackgen.output.state.cluster_state import ClusterState

_NO_WAVE = "(none)"


class SkippedWaves(NamedTuple):
    stack: str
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


def skipped_waves(fleet: Fleet, reached: Mapping[str, Iterable[str]]) -> Iterator[SkippedWaves]:
    """Yield each stack that a change reaches in several waves. `reached` has the stacks by cluster."""
    by_stack: dict[str, list[str]] = {}
    for cluster, stacks in () if fleet.rollout.is_staged else reached.items():
        for stack in stacks:
            by_stack.setdefault(stack, []).append(cluster)
    for stack, clusters in sorted(by_stack.items()):
        policy = fleet.rollout.policy(stack)
        waves = (wave_of(policy.waves, fleet.clusters[name].labels) for name in clusters)
        hit = {wave.name if wave else _NO_WAVE for wave in waves}
        if len(hit) > 1:
            names = join_names([x for x in (*(wave.name for wave in policy.waves), _NO_WAVE) if x in hit], 6)
            yield SkippedWaves(
                stack,
                f"this change is in no release, so it reaches the waves {names} of stack {stack} at once",
                clusters,
                policy.strict,
            )
