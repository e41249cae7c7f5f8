"""The decisions behind `promote` and the `rollout` commands."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from stackgen.base.errors import InputError, Problems, RefusedError, suggest
from stackgen.features.rollout import actions
from stackgen.features.rollout.decide import Evidence, step
from stackgen.features.rollout.evidence import weigh
from stackgen.features.rollout.stale_clusters import Decision
from stackgen.features.rollout.subscribers import Subscribers, Subscription
from stackgen.features.verify.expected import Expectations
from stackgen.features.verify.health.reported import reconsider
from stackgen.features.verify.reports import Dated, read_reports
from stackgen.model.inputs.fields import check_name
from stackgen.model.inputs.rollout import state_file
from stackgen.model.report import now
from stackgen.model.selection import Selection
from stackgen.output.state.cluster_state import rendered_choice
from stackgen.output.state.previous import read_cluster_state

Decide = Callable[[Subscribers, Path], Decision]

_APPLIES_TO = {"resume": ("paused", "halted"), "pause": ("running", "paused")}


@dataclass
class Sources:
    """Where verdicts come from: reports, or else live clusters."""

    root: Path
    reports: Sequence[str]
    max_age: float
    kubeconfig: str | None
    request_timeout: float
    warnings: Problems = field(default_factory=Problems)

    kept: dict[str, Dated] | None = None  # so that a second try at one step sees the same failure

    def read(self, clusters: list[str], output: Path) -> dict[str, Dated]:
        self.kept = (self.kept or {}) | self._read(
            [name for name in clusters if name not in (self.kept or ())], output
        )
        return self.kept

    def _read(self, clusters: list[str], output: Path) -> dict[str, Dated]:
        if self.kept is not None and not clusters:
            return {}
        if self.reports:
            return read_reports(self.reports, self.warnings)
        if not clusters:
            return {}
        from stackgen.features.verify.verifier import Verifier, VerifyOptions

        report = Verifier.load(
            self.root, Selection(), VerifyOptions(self.kubeconfig, output, self.request_timeout)
        ).check(clusters)
        return {cluster.name: Dated(report.time, cluster, "the cluster") for cluster in report.clusters}


def stepping(stack: str | None, channel: str | None, sources: Sources, *, may_undo: bool = True) -> Decide:
    def decide(subscribers: Subscribers, output: Path) -> Decision:
        chosen = subscribers.select(stack, channel)
        running = (each.channel for each in chosen if each.channel.phase == "running")
        watched = {name for each in running for name, member in each.clusters.items() if member.moved}
        reports = sources.read(sorted(watched & subscribers.fleet.clusters.keys()), output)
        decision = []
        for each in chosen:
            evidence = _evidence(
                each,
                subscribers,
                {n: reports[n] for n in watched & reports.keys() & subscribers.fleet.clusters.keys()},
                output,
                sources.max_age,
            )
            undo = may_undo and subscribers.fleet.rollout.policy(each.stack).on_failure == "rollback"
            after, events = step(each.channel, each.cohorts, evidence, now(), undo=undo)
            decision.append((replace(each, channel=after), events))
        return decision

    return decide


def _evidence(
    subscription: Subscription,
    subscribers: Subscribers,
    reports: dict[str, Dated],
    output: Path,
    max_age: float,
) -> dict[str, Evidence]:
    """Output that is behind the state has the old digests, so a verdict on it is no evidence."""
    stack, found, expectations = subscription.stack, {}, Expectations(output)
    addons = subscribers.fleet.releases[stack][subscription.channel.target].layer.addons
    for name, member in subscription.channel.clusters.items():
        if name not in reports:
            continue
        cluster = subscribers.fleet.clusters[name]
        state = read_cluster_state(output, cluster.folder)
        if state and rendered_choice(state, stack).get("release") == member.release:
            time, report, source, failed = reports[name]
            expected = expectations.of(cluster, state)
            judged = reconsider(name, expected, report, (now() - time).total_seconds(), max_age)
            own = {key for key, addon in state["addons"].items() if addon.get("instanceOf", key) in addons}
            found[name] = weigh(judged, own, time, source)
            if failed and reconsider(name, expected, failed.report, 0, max_age).state == "failed":
                found[name] = replace(found[name], last_failed=failed.time)
    return found


def promoting(stack: str, version: str, channel: str, *, again: bool) -> Decide:
    def decide(subscribers: Subscribers, output: Path) -> Decision:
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
            rendered_choice(read_cluster_state(output, cluster.folder), stack) for cluster in unexplained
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


def acting(verb: str, stack: str | None, channel: str | None, wave: str | None = None) -> Decide:
    """`pause` is for emergencies, and takes every running rollout. The others need to be told which one."""
    seen: dict[str, str] = {}

    def decide(subscribers: Subscribers, _output: Path) -> Decision:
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
            "resume": lambda each: actions.resume(each.channel, now()),
            "rollback": lambda each: actions.rollback(each.channel),
        }
        return [
            (replace(each, channel=after), events) for each in chosen for after, events in [act[verb](each)]
        ]

    return decide
