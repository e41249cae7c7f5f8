"""The decisions behind `promote`, and behind the `rollout` commands that people run."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from stackgen.adapters.parallel import map_all
from stackgen.base.errors import InputError, Problem, Problems, RefusedError, suggest
from stackgen.compiler.resolve.addon import RANGE_HINT
from stackgen.compiler.resolve.channels import at_targets
from stackgen.features.rollout import actions
from stackgen.features.rollout.edits import decided
from stackgen.features.rollout.events import Clock
from stackgen.features.rollout.progress import with_waves
from stackgen.features.rollout.stale_clusters import Decision
from stackgen.features.rollout.subscribers import Subscribers, Subscription
from stackgen.model.inputs.fields import check_name
from stackgen.model.inputs.rollout import state_file
from stackgen.output.state.cluster_state import rendered_choice
from stackgen.output.state.previous import read_cluster_state
from stackgen.output.workspace import Workspace

Decide = Callable[[Subscribers, Workspace], Decision]

_APPLIES_TO = {"resume": ("paused", "halted"), "pause": ("running", "paused")}


def promoting(stack: str, version: str, channel: str, *, again: bool) -> Decide:
    def decide(subscribers: Subscribers, work: Workspace) -> Decision:
        check_name(channel)
        subscribers.unreadable(stack).raise_errors()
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
        promoted = subscribers.subscription(stack, channel, after)
        promoted.trouble.raise_errors()
        if fleet.rollout.is_staged:
            promoted.channel, events = actions.arrive(promoted.channel, events)
        elif events and after.phase == "running":
            promoted.channel = with_waves(promoted.channel, promoted.cohorts)
        _require_renderable(work, subscribers, promoted)
        return [(promoted, events)]

    return decide


def _require_renderable(work: Workspace, subscribers: Subscribers, promoted: Subscription) -> None:
    """Raises if the subscribers can't render the target, even with all that other rollouts are bringing."""
    fleet, folder = subscribers.fleet, f"releases/{promoted.stack}/{promoted.channel.target}/"
    others = {key: x for key, x in subscribers.following.items() if key != (promoted.stack, promoted.name)}
    without = work.compiler.using(at_targets(fleet, others)[0].fleet)
    after = work.compiler.using(at_targets(decided(fleet, [(promoted, [])]), subscribers.following)[0].fleet)

    def errors(name: str) -> list[Problem]:
        found = [x for x in after.compile(name)[1] if not x.warning and x.hint != RANGE_HINT]
        # A cluster that is broken anyway holds up no release, which may be a fix for the others.
        if found and not without.compile(name)[0]:
            return [problem for problem in found if problem.mark and problem.mark.file.startswith(folder)]
        return found

    names = {name for cohort in promoted.cohorts for name in cohort.clusters}
    names = names.union(hub for name in names if (hub := fleet.clusters[name].hub) in fleet.clusters)
    if found := [x for each in map_all(errors, sorted(names), "Checking", work.reporter) for x in each]:
        hint = "release a fix; if it needs an addon of another stack, promote that stack first"
        raise InputError.of(
            [*found, Problem(f"the clusters on {promoted} can't render this release", hint=hint)]
        )


def acting(verb: str, stack: str | None, channel: str | None, wave: str | None, clock: Clock) -> Decide:
    """Returns the decision for a verb. `pause` takes every running rollout; the others must be told which."""
    seen: dict[str, str] = {}

    def decide(subscribers: Subscribers, _work: Workspace) -> Decision:
        chosen = subscribers.select(stack, channel)
        phases = _APPLIES_TO.get(verb, ("running", "paused", "halted"))
        chosen = [each for each in chosen if each.channel.phase in phases] or chosen
        if not chosen:
            subscribers.unreadable(stack).raise_errors()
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
            (replace(each, channel=after.model_copy(update={"blocked": None}) if events else after), events)
            for each in chosen
            for after, events in [act[verb](each)]
        ]

    return decide
