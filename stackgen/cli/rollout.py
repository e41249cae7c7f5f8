"""`stackgen rollout`"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

from stackgen.adapters.memory import collect_late
from stackgen.cli import shipping
from stackgen.cli.options import (
    Duration,
    connects,
    examples,
    fleet_root,
    formats,
    listens,
    reads_reports,
    reads_workloads,
)
from stackgen.cli.shipping import rollouts, ships, show_result, status_lines

if TYPE_CHECKING:
    from stackgen.features.rollout.commands import Rollouts
    from stackgen.features.rollout.queries import Which
    from stackgen.features.rollout.result import Result


@click.group("rollout", epilog=examples("stackgen rollout status", "stackgen rollout step --push"))
def command() -> None:
    """Move changes across the fleet, wave by wave."""


def _picks(function: Callable[..., Any]) -> Callable[..., Any]:
    """Adds STACK and `--channel`, and passes them on as one `which`."""

    @click.argument("stack", required=False)
    @click.option("--channel", metavar="NAME", help="Only this channel.")
    @functools.wraps(function)
    def picking(stack: str | None, channel: str | None, **others: Any) -> Any:
        from stackgen.features.rollout.queries import Which

        return function(which=Which(stack, channel), **others)

    return picking


def _stepper(which: Which, flags: dict[str, Any]) -> tuple[Rollouts, Callable[[], Result]]:
    from stackgen.features.rollout.verdicts import Verdicts

    sources = {key: flags.pop(key) for key in ("reports", "max_age")}
    live = {
        key: flags.pop(key) for key in ("kubeconfig", "request_timeout", "workload_health", "spoke_secrets")
    }
    fleet = rollouts(flags)
    return fleet, lambda: fleet.step(which, Verdicts(**sources, live=live, clock=fleet.clock))


def _finish(result: Result, form: str) -> None:
    show_result(result, form)
    result.raise_errors()


@command.command(
    epilog=examples("stackgen rollout step --push", "stackgen rollout step platform --reports reports/")
)
@_picks
@reads_reports
@connects
@reads_workloads
@ships
def step(which: Which, form: str, **flags: Any) -> None:
    """Take verdicts, decide once, and move the clusters that may move.

    Safe to run again and again, as from cron. Exits 1 if a rollout has halted or rolled back, and
    2 or 3 if one can't move; the others still take their step.
    """
    collect_late()
    _finish(result := _stepper(which, flags)[1](), form)
    if result.has_stopped:
        raise SystemExit(1)


@command.command(
    epilog=examples("stackgen rollout run --push", "stackgen rollout run --follow --push --reports reports/")
)
@_picks
@click.option("--interval", type=Duration(), default="15s", show_default=True, help="Between steps.")
@click.option("--timeout", type=Duration(), help="Give up after this long, and exit 1.")
@click.option(
    "--for",
    "span",
    type=Duration(),
    help="End after this long, or when only an approval or a window is awaited; that is no failure.",
)
@click.option("--follow", is_flag=True, help="Never end, not even on an error, and serve metrics.")
@listens("With --follow: where to serve /metrics and /healthz.")
@reads_reports
@connects
@reads_workloads
@ships
def run(
    which: Which,
    interval: float,
    timeout: float | None,
    span: float | None,
    follow: bool,
    listen: tuple[str, int],
    form: str,
    **flags: Any,
) -> None:
    """Step until every rollout has finished or stopped, with a live display."""
    from stackgen.cli.running import follow_for_ever, live_display
    from stackgen.features.rollout.runner import Runner

    if sum(map(bool, (timeout, span, follow))) > 1:
        raise click.UsageError("give only one of --timeout, --for and --follow")
    fleet, step_once = _stepper(which, flags)
    fleet.require_progress()
    runner = Runner(step_once, fleet.pull if fleet.options.push else lambda: None, interval)
    if follow:
        follow_for_ever(runner, listen)
        return
    with live_display() as show:
        result = runner.run(lambda last: last.is_busy if span else last.is_active, timeout or span, show)
    _finish(result, form)
    if result.has_stopped or (result.is_active and not span):
        raise SystemExit(1)


@command.command(epilog=examples("stackgen rollout status", "stackgen rollout status --when HEAD"))
@_picks
@click.option("--when", metavar="COMMIT", help="Say only when this commit should reach each wave.")
@formats("json")
def status(which: Which, when: str | None, form: str) -> None:
    """Show the waves, what each rollout waits for, and its earliest finish."""
    from stackgen.cli.console import printable, show_json
    from stackgen.features.rollout.fleet.wording import arrival_lines
    from stackgen.features.rollout.queries import arrival, statuses

    if when:
        which.require_all()
        found = arrival(fleet_root(), shipping.now(), when)
        kind, fields, lines = "RolloutArrival", found, [*arrival_lines(found)]
    else:
        listed = statuses(fleet_root(), shipping.now(), which)
        kind, fields, lines = "RolloutStatus", {"rollouts": listed}, [*status_lines(listed)]
    if form == "json":
        show_json(kind, **fields)
    else:
        click.echo(printable("\n".join(lines) or "There are no channels."))


@command.command(
    epilog=examples(
        "stackgen rollout approve --expect 1a2b3c4d --push",
        "stackgen rollout approve platform --wave prod --push",
    )
)
@_picks
@click.option("--wave", metavar="NAME", help="Default: the next one that asks for approval.")
@click.option("--expect", metavar="COMMIT", help="Approve this commit of the output, or exit 3.")
@ships
def approve(which: Which, wave: str | None, expect: str | None, form: str, **flags: Any) -> None:
    """Let a wave start, on this release or commit only."""
    _finish(rollouts(flags).approve(which, wave, expect), form)


@command.command(epilog=examples("stackgen rollout pause --push"))
@_picks
@ships
def pause(which: Which, form: str, **flags: Any) -> None:
    """Move no more clusters until `resume`."""
    _finish(rollouts(flags).pause(which), form)


@command.command(epilog=examples("stackgen rollout resume --push"))
@_picks
@ships
def resume(which: Which, form: str, **flags: Any) -> None:
    """Go on after a pause or a halt. Clusters under way get a new deadline and soak."""
    _finish(rollouts(flags).resume(which), form)


@command.command(
    epilog=examples("stackgen rollout rollback --push", "stackgen rollout rollback --to 1a2b3c4d --push")
)
@_picks
@click.option("--to", metavar="COMMIT", help="Return every cluster that is past this commit of the output.")
@ships
def rollback(which: Which, to: str | None, form: str, **flags: Any) -> None:
    """Return the moved clusters to what they had, and hold the bad change."""
    _finish(rollouts(flags).rollback(which, to), form)


@command.command(
    epilog=examples("stackgen rollout expedite ingress", "stackgen rollout expedite ingress --no-soak --push")
)
@click.argument("addons", nargs=-1, required=True, metavar="ADDON...")
@click.option("--no-soak", is_flag=True, help="A cluster has passed as soon as it is ready.")
@ships
def expedite(addons: tuple[str, ...], no_soak: bool, form: str, **flags: Any) -> None:
    """Send addons, as they are in the newest output, through the waves ahead of the queue.

    It shows what they carry, and the next steps move them. They pass halts, freezes and windows, but
    no approval. Needs `rollout.scope: fleet`.
    """
    _finish(rollouts(flags).expedite(addons, soak=not no_soak), form)


@command.command(epilog=examples("stackgen rollout reset --push"))
@ships
def reset(form: str, **flags: Any) -> None:
    """Start again from what the clusters' branches hold, after the state was lost or damaged.

    It moves no cluster, and forgets holds, approvals and hotfixes. Needs `rollout.scope: fleet`.
    """
    _finish(rollouts(flags).reset(), form)


@command.command(epilog=examples("stackgen rollout history platform --cluster 'prod-*'"))
@_picks
@click.option(
    "--cluster", "globs", multiple=True, metavar="GLOB", help="Only these clusters' events. Repeatable."
)
@formats("json")
def history(which: Which, globs: tuple[str, ...], form: str) -> None:
    """Show who or what moved which cluster, and on what evidence."""
    from stackgen.cli.console import show_json
    from stackgen.cli.tables import show_table
    from stackgen.features.rollout.queries import past_events
    from stackgen.features.rollout.status import name_of

    events = past_events(fleet_root(), which, globs)
    if form == "json":
        show_json("RolloutHistory", events=events)
        return
    rows = (
        [
            e["time"],
            e["commit"][:8],
            e["actor"],
            name_of(e),
            e["event"],
            e["cluster"] or "",
            e["detail"],
        ]
        for e in events
    )
    show_table(("TIME", "COMMIT", "BY", "ROLLOUT", "EVENT", "CLUSTER", "DETAIL"), rows)
