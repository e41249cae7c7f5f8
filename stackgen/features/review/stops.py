"""The releases that a cluster must run on its way to a target, for an addon's `maxMinorStep`."""

from __future__ import annotations

from functools import cache

from stackgen.compiler.pipeline import Compiler
from stackgen.compiler.resolve.channels import Following, trying
from stackgen.compiler.resolve.choice import out_of_range, subscribed_release
from stackgen.model.fleet import Cluster
from stackgen.model.inputs.rollout import Channel
from stackgen.model.stack_release import by_age
from stackgen.output.guard.impossible import is_too_far

_Versions = dict[str, tuple[str | None, int | None]]  # by addon, with its `maxMinorStep`


def all_stops(compiler: Compiler, following: Following) -> dict[tuple[str, str], list[str]]:
    """Returns, by stack and selected cluster, the stops that the rollouts under way will make."""
    fleet, found = compiler.fleet, {}
    for (stack, name), clusters in following.items():
        channel = fleet.states[stack].channels.get(name) if stack in fleet.states else None
        if not channel or channel.phase == "rolled-back":
            continue
        for cluster in (each for each in clusters if each.name in fleet.clusters):
            start = subscribed_release(fleet, cluster, stack, channel)
            if stops := stops_on_the_way(compiler, cluster, stack, channel, start):
                found[stack, cluster.name] = stops
    return found


def stops_on_the_way(
    compiler: Compiler, cluster: Cluster, stack: str, channel: Channel, start: str
) -> list[str]:
    """Returns the fewest releases that take a cluster from `start` to the channel's target, without either.

    Held releases are no stops. If there is no way, there are no stops, and the guard refuses the jump.
    """
    fleet, target = compiler.fleet, channel.target
    releases = fleet.releases.get(stack, {})
    if start == target or not releases.keys() >= {start, target}:
        return []
    layers = *fleet.shared_layers, releases[target].layer, cluster.layer
    if not any("maxMinorStep" in addon.settings for layer in layers for addon in layer.addons.values()):
        return []
    ordered = by_age([*releases])
    first, last = ordered.index(start), ordered.index(target)
    between = ordered[first + 1 : last][::-1] if first < last else ordered[last + 1 : first]

    @cache
    def versions(release: str) -> _Versions:
        if out_of_range(cluster, releases[release]):
            return {}
        built, _ = compiler.using(trying(fleet, {releases[release]: [cluster]}, "").fleet).compile(
            cluster.name
        )
        addons = built.plan.addons.items() if built else ()
        return {
            name: (built.rendered.addons[name].version, x.spec.max_minor_step) for name, x in addons if built
        }

    def too_far(old: str, new: str) -> set[str]:
        shared = versions(old).keys() & versions(new).keys()
        return {name for name in shared if is_too_far(versions(old)[name][0], *versions(new)[name])}

    if not between or not (limited := too_far(start, target)):
        return []
    left = [each for each in between if each not in channel.held and versions(each).keys() >= limited]
    ways = [[start]]
    for way in ways:
        if not too_far(way[-1], target):
            return way[1:]
        reached = [each for each in left if not too_far(way[-1], each)]
        ways += [[*way, each] for each in reached]
        left = [each for each in left if each not in reached]
    return []
