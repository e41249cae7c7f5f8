"""Who follows which channel, and the fleet as it will be once they have moved."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

from stackgen.base.errors import InputError, Problem, Problems
from stackgen.compiler.resolve.choice import out_of_range, subscribed_release
from stackgen.compiler.resolve.layering import Layering
from stackgen.model.fleet import Cluster, Fleet, Stack, StackRef
from stackgen.model.inputs.rollout import Member, RolloutState

Following = dict[tuple[str, str], list[Cluster]]
"""These are the clusters that follow each stack and channel."""


class Preview(NamedTuple):
    """A fleet that the inputs lead to, or could."""

    fleet: Fleet
    clusters: list[str]  # the selected ones that differ in it, with their hubs
    when: str  # ends the message of a problem that only this fleet has

    def explain(self, problems: Iterable[Problem]) -> list[Problem]:
        return [replace(problem, message=f"{problem.message} ({self.when})") for problem in problems]


def stack_choices(fleet: Fleet, problems: Problems) -> Iterator[tuple[Cluster, str, StackRef]]:
    """Yields the stacks that each loaded cluster chooses. That includes a selected hub's spokes."""
    layering = Layering(fleet)
    spokes = {name: x for hub in fleet.hubs.values() for name, x in hub.spokes.items() if not x.retired}
    for name, cluster in sorted((spokes | fleet.clusters).items()):
        try:
            yield from ((cluster, *each) for each in layering.stacks(layering.tiers(cluster)).items())
        except InputError as error:
            problems.add(replace(problem, cluster=name) for problem in error.problems)


def followers(fleet: Fleet, problems: Problems) -> Following:
    following = Following()
    for cluster, stack, choice in stack_choices(fleet, problems):
        if choice.channel:
            following.setdefault((stack, choice.channel), []).append(cluster)
    return following


def at_targets(
    fleet: Fleet, following: Following, stops: Mapping[tuple[str, str], str] = {}
) -> tuple[Preview, list[str]]:
    """Returns the fleet once these channels' rollouts have finished, and those that still move a cluster.

    `stops` has, by stack and cluster, a release to stop at instead.
    """
    states, moving, rollouts = dict(fleet.states), list[Cluster](), []
    for (stack, name), clusters in sorted(following.items()):
        channel = states[stack].channels.get(name) if stack in states else None
        target = fleet.releases.get(stack, {}).get(channel.target) if channel else None
        if not channel or channel.phase == "rolled-back" or fleet.rollout.is_staged:
            continue
        able = [cluster for cluster in clusters if not target or not out_of_range(cluster, target)]
        if behind := [x for x in able if subscribed_release(fleet, x, stack, channel) != channel.target]:
            members = channel.clusters | {x.name: Member(release=channel.target, done=True) for x in able}
            for cluster in (x for x in able if (stack, x.name) in stops):
                members[cluster.name] = Member(
                    release=stops[stack, cluster.name], toward=channel.target, done=True
                )
            finished = channel.model_copy(update={"phase": "finished", "clusters": members})
            states[stack] = RolloutState(channels={**states[stack].channels, name: finished})
            moving += behind
            rollouts.append(f"{stack}/{name} to {channel.target}")
    when = f"once {', '.join(rollouts)} has rolled out"
    return Preview(replace(fleet, states=states), _with_hubs(fleet, moving), when), rollouts


def trying(fleet: Fleet, copies: Mapping[Stack, Collection[Cluster]], when: str) -> Preview:
    """Returns the fleet with these copies of stacks on these clusters, wherever Kubernetes allows them."""
    tried = [(x, stack) for stack, clusters in copies.items() for x in clusters if not out_of_range(x, stack)]
    changed = replace(fleet, substitutes={(cluster.name, stack.name): stack for cluster, stack in tried})
    return Preview(changed, _with_hubs(fleet, (cluster for cluster, _ in tried)), when)


def previews(fleet: Fleet) -> list[Preview]:
    """Returns what the clusters that follow channels will run: the targets, and then the working copies."""
    following = followers(fleet, Problems()) if fleet.states else {}
    copies: dict[Stack, list[Cluster]] = {}
    for (stack, _), clusters in following.items():
        if stack in fleet.stacks:
            copies.setdefault(fleet.stacks[stack], []).extend(clusters)
    ahead, _ = at_targets(fleet, following)
    found = ahead, trying(ahead.fleet, copies, "in the next release, from the working copy")
    return [preview for preview in found if preview.clusters]


def empty_wave_problems(fleet: Fleet, stack: str | None = None) -> Problems:
    """Reports the waves that match no cluster, of one stack or of all. Under `strict` they are errors."""
    rollout, problems = fleet.rollout, Problems()
    for wave in fleet.empty_waves:
        stacks = [stack] if stack else [*fleet.stacks, *fleet.releases]
        using = [name for name in stacks if (name if rollout.has_own_waves(name) else None) == wave.stack]
        if using:
            report = problems.error if any(rollout.policy(name).strict for name in using) else problems.warn
            message = f"wave {wave.name} is passed over: no cluster matches '{wave.selector}'"
            report(message, wave.mark, "check the selector and the clusters' labels, or remove the wave")
    return problems


def _with_hubs(fleet: Fleet, clusters: Iterable[Cluster]) -> list[str]:
    names = {name for cluster in clusters for name in (cluster.name, cluster.hub)}
    return [name for name in fleet.clusters if name in names]
