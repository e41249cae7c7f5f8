"""The decisions behind `promote` and the `rollout` commands."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from stackgen.base.errors import InputError, Problems, RefusedError, suggest
from stackgen.features.rollout import actions
from stackgen.features.rollout.decide import Clock, step
from stackgen.features.rollout.gates import Gate, worst
from stackgen.features.rollout.stale_clusters import Decision
from stackgen.features.rollout.subscribers import Subscribers, Subscription
from stackgen.model.inputs.fields import check_name
from stackgen.model.inputs.rollout import state_file
from stackgen.output.state.cluster_state import rendered_choice
from stackgen.output.state.previous import read_cluster_state
from stackgen.output.workspace import Workspace

Decide = Callable[[Subscribers, Workspace], Decision]

_APPLIES_TO = {"resume": ("paused", "halted"), "pause": ("running", "paused")}


def stepping(
    stack: str | None, channel: str | None, gates: Sequence[Gate], clock: Clock, *, may_undo: bool = True
) -> Decide:
    def decide(subscribers: Subscribers, work: Workspace) -> Decision:
        chosen = subscribers.select(stack, channel)
        running = [each for each in chosen if each.channel.phase == "running"]
        observed, decision = worst(gate.observe(work, running) for gate in gates), []
        for each in chosen:
            evidence = {name: found for (rollout, name), found in observed.items() if rollout == str(each)}
            undo = may_undo and subscribers.fleet.rollout.policy(each.stack).on_failure == "rollback"
            after, events = step(each.channel, each.cohorts, evidence, clock(), undo=undo)
            decision.append((replace(each, channel=after), events))
        return decision

    return decide


def promoting(stack: str, version: str, channel: str, *, again: bool) -> Decide:
    def decide(subscribers: Subscribers, work: Workspace) -> Decision:
        check_name(channel)
        fleet = subscribers.fleet
        releases = fleet.releases.get(stack, {})
        if version not in releases:
            known = stack in fleet.stacks or releases
            hint = (
                suggest(version, releases) or f"run `stackgen release {stack} {version}`"
                if known
                else suggest(stack, {*fleet.stacks, *fleet.releases})
            )
            raise InputError(
                f"stack '{stack}' has no release {version}" if known else f"there is no stack '{stack}'",
                hint=hint,
            )
        Problems(releases[version].layer.problems).raise_errors()
        before = fleet.states[stack].channels.get(channel) if stack in fleet.states else None
        unexplained = fleet.clusters.values() if not before and not again else ()
        choices = (
            rendered_choice(read_cluster_state(work.output, cluster.folder), stack) for cluster in unexplained
        )
        followed = {choice.get("release") for choice in choices if choice.get("channel") == channel}
        if followed - {version}:
            raise RefusedError(
                f"clusters follow {stack}/{channel}, but its state is gone, so they would all move at once",
                hint=f"restore {state_file(stack)} from git, or pass --force",
            )
        after, events = actions.promote(
            before and subscribers.subscription(stack, channel, before).channel, version, again=again
        )
        return [(subscribers.subscription(stack, channel, after), events)]

    return decide


def acting(verb: str, stack: str | None, channel: str | None, wave: str | None, clock: Clock) -> Decide:
    """`pause` is for emergencies, and takes every running rollout. The others need to be told which one."""
    seen: dict[str, str] = {}

    def decide(subscribers: Subscribers, _work: Workspace) -> Decision:
        chosen = subscribers.select(stack, channel)
        phases = _APPLIES_TO.get(verb, ("running", "paused", "halted"))
        chosen = [each for each in chosen if each.channel.phase in phases] or chosen
        if not chosen:
            raise InputError("there are no channels", hint="start one with `stackgen promote`")
        if len(chosen) > 1 and verb != "pause":
            raise InputError(
                f"which rollout? There are {', '.join(map(str, chosen))}",
                hint="name the stack, and pass --channel",
            )
        targets = {str(each): each.channel.target for each in chosen}
        if seen and seen != targets and verb != "pause":  # after a lost push race
            raise RefusedError(
                "someone else has changed the rollout meanwhile, so nothing was done",
                hint="see `stackgen rollout status`",
            )
        seen.update(targets)
        act: dict[str, Callable[[Subscription], actions.Outcome]] = {
            "approve": lambda each: actions.approve(each.channel, each.cohorts, wave),
            "pause": lambda each: actions.pause(each.channel),
            "resume": lambda each: actions.resume(each.channel, clock()),
            "rollback": lambda each: actions.rollback(each.channel),
        }
        return [
            (replace(each, channel=after), events) for each in chosen for after, events in [act[verb](each)]
        ]

    return decide
