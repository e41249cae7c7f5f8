"""Who follows which channel, and in which wave."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any

from stackgen.base.errors import InputError, Problems, join_names, suggest
from stackgen.compiler.pipeline import Compiler
from stackgen.compiler.resolve.channels import Following, empty_wave_problems, followers
from stackgen.compiler.resolve.choice import out_of_range, subscribed_release
from stackgen.compiler.resolve.layering import Layering
from stackgen.features.rollout.masking import masked_changes
from stackgen.features.rollout.progress import for_target
from stackgen.features.rollout.status import describe
from stackgen.features.rollout.waves import Cohort
from stackgen.model.fleet import Fleet, Layer
from stackgen.model.inputs.rollout import Channel, Member, wave_of
from stackgen.output.state.cluster_state import rendered_choice
from stackgen.output.state.previous import read_cluster_state


@dataclass
class Subscription:
    stack: str
    name: str
    channel: Channel  # with every subscriber in `clusters`
    cohorts: list[Cohort] = field(default_factory=list)
    following: set[str] = field(default_factory=set)  # the members that the inventory has on the channel
    fallen: dict[str, str] = field(default_factory=dict)  # how each fell out of its wave in mid-rollout
    trouble: Problems = field(default_factory=Problems)  # why none may move forward; a warning is no error

    def __str__(self) -> str:
        return f"{self.stack}/{self.name}"


@dataclass(frozen=True)
class Subscribers:
    fleet: Fleet
    errors: Problems  # in the inventory
    following: Following
    _unknown: set[str]  # the clusters whose labels or stacks those errors hide
    _output: Path

    @classmethod
    def find(cls, compiler: Compiler, output: Path) -> Subscribers:
        """Finds who follows what. A broken inventory raises nothing, so that a rollout can still halt."""
        fleet = compiler.fleet
        errors = Problems([*fleet.spoilt, *(x for x in compiler.problems if x.cluster and not x.warning)])
        following = followers(fleet, errors)
        unknown = {problem.cluster for problem in errors} | (
            fleet.cluster_names - {*fleet.clusters, *fleet.retired}
        )
        for group in fleet.groups:
            errors.add(problem for problem in group.layer.problems if not problem.warning)
            if Problems(group.layer.problems).spoils_all:
                unknown |= {name for name, x in fleet.clusters.items() if group.selector.matches(x.labels)}
        if fleet.spoilt:
            channels = (channel for state in fleet.states.values() for channel in state.channels.values())
            unknown |= {*fleet.clusters, *(name for channel in channels for name in channel.clusters)}
        return cls(fleet, errors, following, unknown, output)

    def select(self, stack: str | None, channel: str | None) -> list[Subscription]:
        states = self.fleet.states
        if stack in self.fleet.unreadable_states:
            raise InputError.of(self.fleet.unreadable_states[stack])
        if stack and stack not in states:
            raise InputError(
                f"stack '{stack}' has no channels",
                hint=suggest(stack, states, "start one with `stackgen promote`"),
            )
        found = [(s, c) for s, state in states.items() if stack in (None, s) for c in state.channels]
        if channel and not any(c == channel for _, c in found):
            self.unreadable(stack).raise_errors()
            raise InputError(f"there is no channel '{channel}'", hint=suggest(channel, [c for _, c in found]))
        return [self.subscription(s, c, states[s].channels[c]) for s, c in found if channel in (None, c)]

    def unreadable(self, stack: str | None) -> Problems:
        """Returns the problems of a stack's state file, or of all."""
        states = self.fleet.unreadable_states
        return Problems(problem for name in states if stack in (None, name) for problem in states[name])

    def subscription(self, stack: str, name: str, channel: Channel) -> Subscription:
        """Sorts a channel's subscribers into waves, and writes down the release of each new one."""
        fleet, waves, channel = self.fleet, self.fleet.rollout.policy(stack).waves, for_target(channel)
        trouble = Problems(fleet.spoilt)
        if not (target := fleet.releases.get(stack, {}).get(channel.target)):
            trouble.error(f"stack '{stack}' has no release {channel.target}", None, "restore it from git")
        cohorts, members = {wave.name: Cohort(wave) for wave in waves}, dict[str, Member]()
        clusters = [x for x in self.following.get((stack, name), ()) if x.name not in self._unknown]
        for cluster in clusters:
            release = subscribed_release(fleet, cluster, stack, channel)
            settled = release == channel.target == channel.finished[-1]
            members[cluster.name] = channel.clusters.get(cluster.name) or Member(
                release=release, done=settled
            )
            if not (wave := wave_of(waves, cluster.labels)):
                message = f"cluster {cluster.name} follows {stack}/{name}, and is in no wave"
                trouble.error(message, cluster.layer.mark, "label it, or add a wave with no selector")
            elif target and (why := out_of_range(cluster, target)):
                cohorts[wave.name].skipped[cluster.name] = why
            else:
                cohorts[wave.name].clusters.append(cluster.name)
                cohorts[wave.name].freezes[cluster.name] = fleet.rollout.freezes_for(cluster.labels)
        for key, member in sorted(channel.clusters.items()):
            if key in self._unknown and member.wave in cohorts:
                cohorts[member.wave].clusters.append(key)
            elif key in self._unknown and not fleet.spoilt:
                trouble.add(problem for problem in self.errors if problem.cluster in (key, ""))
        following = set(members)
        fallen = dict(self._fallen(channel, following, [*cohorts.values()]))
        members |= {
            key: member
            for key, member in channel.clusters.items()
            if key not in members and (key in fallen or self._may_come_back(key, stack, name))
        }
        gone = (key for key in members.keys() - following - self._unknown if key in fleet.clusters)
        if leaving := sorted(key for key in gone if self._may_come_back(key, stack, name)):
            trouble.warn(
                f"the inventory takes {join_names(leaving)} off the channel, and that is not rendered", None
            )
        trouble.add(problem for problem in empty_wave_problems(fleet, stack) if not problem.warning)
        channel = channel.model_copy(update={"clusters": members})
        return Subscription(stack, name, channel, list(cohorts.values()), following, fallen, trouble)

    def _may_come_back(self, key: str, stack: str, channel: str) -> bool:
        """Tells whether a cluster that is off a channel is retired, broken, or not rendered off it yet."""
        if not (cluster := self.fleet.clusters.get(key)) or key in self._unknown:
            return key in self.fleet.retired or key in self._unknown
        return (
            rendered_choice(read_cluster_state(self._output, cluster.folder), stack).get("channel") == channel
        )

    def _fallen(
        self, channel: Channel, following: set[str], cohorts: list[Cohort]
    ) -> Iterator[tuple[str, str]]:
        """Yields the members that are no longer where the rollout found them, and says how."""
        placed = {key: x for x in cohorts for key in (*x.clusters, *x.skipped)}
        filled = {x.wave.name for x in cohorts if x.clusters}
        # An older stackgen wrote down no waves.
        unrecorded = bool(filled) and not any(member.wave for member in channel.clusters.values())
        for key, member in channel.clusters.items() if channel.phase == "running" else ():
            under_way = bool(member.moved) and not member.done
            if key in self._unknown or not (member.wave or (unrecorded and under_way)):
                continue
            if key not in self.fleet.clusters:
                if under_way or not (member.done or member.wave in filled):
                    yield key, "retired or removed before passing"
            elif key not in following:
                yield key, "no longer on the channel"
            elif key not in placed:
                yield key, "no longer in any wave"
            elif member.wave not in (None, placed[key].wave.name):
                yield key, f"now in wave {placed[key].wave.name}, not {member.wave}"
            elif under_way and key in placed[key].skipped:
                yield key, placed[key].skipped[key]

    def status(self, subscription: Subscription, now: datetime) -> dict[str, Any]:
        found = describe(
            subscription.stack, subscription.name, subscription.channel, subscription.cohorts, now
        )
        if found["phase"] == "running" and not found["reason"] and subscription.trouble:
            found["reason"] = f"It can't move: {subscription.trouble[0].message}"
        return {**found, "masked": list(self._masked(subscription))}

    def _masked(self, subscription: Subscription) -> Iterator[dict[str, Any]]:
        channel, releases = subscription.channel, self.fleet.releases.get(subscription.stack, {})
        layering = Layering(self.fleet)
        by_release: dict[str, dict[Layer, list[str]]] = {}
        for cluster in self.following.get((subscription.stack, subscription.name), ()):
            if not (member := channel.clusters.get(cluster.name)):
                continue
            for layer in (layer for tier in layering.tiers(cluster) for layer in tier):
                by_release.setdefault(member.previous or member.release, {}).setdefault(layer, []).append(
                    cluster.name
                )
        for earlier, layers in by_release.items():
            if earlier != channel.target and releases.keys() >= {earlier, channel.target}:
                for layer, mark, path in masked_changes(
                    releases[earlier].layer, releases[channel.target].layer, layers
                ):
                    yield {
                        "path": path,
                        "layer": layer.title,
                        **(mark or layer.mark)._asdict(),
                        "clusters": layers[layer],
                    }
