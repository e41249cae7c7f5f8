"""Who follows which channel, and in which wave."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path
from typing import Any

from stackgen.adapters.disk.files import DiskFiles
from stackgen.adapters.git.checkout import find_checkout
from stackgen.base.errors import InputError, Problems, suggest
from stackgen.compiler.pipeline import Compiler
from stackgen.compiler.resolve.choice import out_of_range, subscribed_release
from stackgen.compiler.resolve.layering import Layering
from stackgen.features.rollout import trailers
from stackgen.features.rollout.masking import masked_changes
from stackgen.features.rollout.status import describe
from stackgen.features.rollout.waves import Cohort
from stackgen.model.fleet import Cluster, Fleet, Layer
from stackgen.model.inputs.rollout import Channel, Member, state_file, wave_of
from stackgen.model.selection import Selection


@dataclass
class Subscription:
    stack: str
    name: str
    channel: Channel  # with every subscriber in `clusters`
    cohorts: list[Cohort] = field(default_factory=list)

    def __str__(self) -> str:
        return f"{self.stack}/{self.name}"


@dataclass(frozen=True)
class Subscribers:
    fleet: Fleet
    _layering: Layering
    _following: dict[tuple[str, str], list[Cluster]]  # by stack and channel
    _urgent: bool

    @classmethod
    def find(cls, compiler: Compiler, *, urgent: bool = False) -> Subscribers:
        """Finds who follows what. If it is `urgent`, a broken cluster is only a warning."""
        if urgent:
            compiler.problems[:] = [replace(problem, warning=True) for problem in compiler.problems]
        fleet = compiler.fleet
        Problems(problem for problem in compiler.problems if problem.cluster).raise_errors()
        layering, following = Layering(fleet), dict[tuple[str, str], list[Cluster]]()
        problems = Problems(problem for group in fleet.groups for problem in group.layer.problems)
        for cluster in fleet.clusters.values():
            try:
                for stack, choice in layering.stacks(layering.tiers(cluster)).items():
                    if choice.channel:
                        following.setdefault((stack, choice.channel), []).append(cluster)
            except InputError as error:
                problems.add(replace(problem, cluster=cluster.name) for problem in error.problems)
        problems.raise_errors()
        return cls(fleet, layering, following, urgent)

    def select(self, stack: str | None, channel: str | None) -> list[Subscription]:
        states = self.fleet.states
        if stack and stack not in states:
            raise InputError(
                f"stack '{stack}' has no channels",
                hint=suggest(stack, states, "start one with `stackgen promote`"),
            )
        found = [(s, c) for s, state in states.items() if stack in (None, s) for c in state.channels]
        if channel and not any(c == channel for _, c in found):
            raise InputError(f"there is no channel '{channel}'", hint=suggest(channel, [c for _, c in found]))
        return [self.subscription(s, c, states[s].channels[c]) for s, c in found if channel in (None, c)]

    def subscription(self, stack: str, name: str, channel: Channel) -> Subscription:
        """Writes down the release of each new subscriber, so that it moves only in its wave."""
        fleet, waves = self.fleet, self.fleet.rollout.policy(stack).waves
        target = fleet.releases.get(stack, {}).get(channel.target)
        if not target:
            raise InputError(f"stack '{stack}' has no release {channel.target}", hint="restore it from git")
        members = {
            key: member for key, member in channel.clusters.items() if key in fleet.retired or self._urgent
        }
        cohorts = {wave.name: Cohort(wave) for wave in waves}
        problems = Problems()
        for cluster in self._following.get((stack, name), ()):
            release = subscribed_release(fleet, cluster, stack, channel)
            settled = release == channel.target == channel.finished[-1]
            members[cluster.name] = channel.clusters.get(cluster.name) or Member(
                release=release, done=settled
            )
            if not (wave := wave_of(waves, cluster.labels)):
                report = problems.warn if self._urgent else problems.error
                report(
                    f"cluster {cluster.name} follows {stack}/{name}, and is in no wave",
                    cluster.layer.mark,
                    "label it, or add a wave with no selector",
                )
            elif why := out_of_range(cluster, target):
                cohorts[wave.name].skipped[cluster.name] = why
            else:
                cohorts[wave.name].clusters.append(cluster.name)
        problems.raise_errors()
        return Subscription(
            stack, name, channel.model_copy(update={"clusters": members}), list(cohorts.values())
        )

    def status(self, subscription: Subscription, now: datetime) -> dict[str, Any]:
        found = describe(
            subscription.stack, subscription.name, subscription.channel, subscription.cohorts, now
        )
        return {**found, "masked": list(self._masked(subscription))}

    def _masked(self, subscription: Subscription) -> Iterator[dict[str, Any]]:
        channel, releases = subscription.channel, self.fleet.releases[subscription.stack]
        by_release: dict[str, dict[Layer, list[str]]] = {}
        for cluster in self._following.get((subscription.stack, subscription.name), ()):
            member = channel.clusters[cluster.name]
            for layer in (layer for tier in self._layering.tiers(cluster) for layer in tier):
                by_release.setdefault(member.previous or member.release, {}).setdefault(layer, []).append(
                    cluster.name
                )
        for earlier, layers in by_release.items():
            if earlier != channel.target and earlier in releases:
                for layer, mark, path in masked_changes(
                    releases[earlier].layer, releases[channel.target].layer, layers
                ):
                    yield {
                        "path": path,
                        "layer": layer.title,
                        **(mark or layer.mark)._asdict(),
                        "clusters": layers[layer],
                    }


def statuses(
    root: Path, now: datetime, stack: str | None = None, channel: str | None = None
) -> list[dict[str, Any]]:
    subscribers = Subscribers.find(Compiler.load(DiskFiles(root), Selection()))
    return [subscribers.status(each, now) for each in subscribers.select(stack, channel)]


def past_events(
    root: Path, stack: str | None, channel: str | None, globs: tuple[str, ...]
) -> list[dict[str, Any]]:
    checkout = find_checkout(root)
    if not checkout:
        raise InputError(
            f"{root} is not in a git repository", hint="the history is in the commits of `--commit`"
        )
    if stack and not (root / state_file(stack)).is_file():
        raise InputError(
            f"stack '{stack}' has no channels",
            hint=suggest(stack, [f.stem for f in root.glob("rollouts/*.yaml")]),
        )
    return [
        event
        for event in trailers.history(checkout, f"{checkout.relative(root)}rollouts")
        if stack in (None, event["stack"]) and channel in (None, event["channel"])
        if not globs or (event["cluster"] and Selection(globs).includes(event["cluster"], None))
    ]
