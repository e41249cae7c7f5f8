"""Changes that don't travel in a release, and so reach every wave at once."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from stackgen.base.errors import join_names
from stackgen.model.fleet import Fleet
from stackgen.model.inputs.rollout import wave_of
from stackgen.output.state.cluster_state import ClusterState


class SkippedWaves(NamedTuple):
    stack: str
    message: str
    clusters: list[str]
    strict: bool


def outside_rollouts(old: ClusterState | None, new: ClusterState | None) -> list[str]:
    """List the stacks that a cluster follows by channel, if anything but a rollout's move changes it."""
    if not old or not new:
        return []
    before, after = old.get("stacks", {}), new.get("stacks", {})
    subscribed = [name for name, choice in after.items() if "channel" in choice]
    moved = [
        n
        for n in subscribed
        if before.get(n) != after[n] and before.get(n, {}).get("channel") == after[n]["channel"]
    ]
    digests = [{name: addon["digest"] for name, addon in state["addons"].items()} for state in (old, new)]
    return subscribed if digests[0] != digests[1] and not moved else []


def skipped_waves(fleet: Fleet, reached: Mapping[str, Iterable[str]]) -> Iterator[SkippedWaves]:
    """Yield each stack that a change reaches in several waves. `reached` has the stacks by cluster."""
    by_stack: dict[str, list[str]] = {}
    for cluster, stacks in reached.items():
        for stack in stacks:
            by_stack.setdefault(stack, []).append(cluster)
    for stack, clusters in sorted(by_stack.items()):
        policy = fleet.rollout.policy(stack)
        hit = {wave.name for name in clusters if (wave := wave_of(policy.waves, fleet.clusters[name].labels))}
        if len(hit) > 1:
            names = join_names([wave.name for wave in policy.waves if wave.name in hit], 6)
            yield SkippedWaves(
                stack,
                f"this change is in no release, so it reaches the waves {names} of stack {stack} at once",
                clusters,
                policy.strict,
            )
