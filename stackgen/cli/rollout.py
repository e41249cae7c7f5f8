"""`stackgen rollout`"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

from stackgen.cli import shipping
from stackgen.cli.options import (
    Duration,
    connects,
    examples,
    fleet_root,
    formats,
    reads_reports,
    reads_workloads,
)
from stackgen.cli.shipping import event_lines, rollouts, ships, show_result, status_lines

if TYPE_CHECKING:
    from stackgen.features.rollout.commands import Result, Rollouts


@click.group("rollout", epilog=examples("stackgen rollout status", "stackgen rollout step --push"))
def command() -> None:
    """Move a channel's clusters to its target, wave by wave."""


def _picks(function: Callable[..., Any]) -> Callable[..., Any]:
    function = click.option("--channel", metavar="NAME", help="Only this channel.")(function)
    return click.argument("stack", required=False)(function)


def _stepper(
    stack: str | None, channel: str | None, flags: dict[str, Any]
) -> tuple[Rollouts, Callable[[], Result]]:
    from stackgen.features.rollout.verdicts import Verdicts

    sources = {key: flags.pop(key) for key in ("reports", "max_age")}
    live = {
        key: flags.pop(key) for key in ("kubeconfig", "request_timeout", "workload_health", "spoke_secrets")
    }
    fleet = rollouts(flags)
    return fleet, lambda: fleet.step(stack, channel, Verdicts(**sources, live=live, clock=fleet.clock))


@command.command(
    epilog=examples("stackgen rollout step --push", "stackgen rollout step platform --reports reports/")
)
@_picks
@reads_reports
@connects
@reads_workloads
@ships
def step(stack: str | None, channel: str | None, form: str, **flags: Any) -> None:
    """Take verdicts, decide once, and render the clusters that move.

    Safe to run again and again, as from cron. Exits 1 if a rollout has halted or rolled back, and
    2 or 3 if one can't move; the others still take their step.
    """
    from stackgen.features.rollout.commands import has_stopped, raise_errors

    show_result(result := _stepper(stack, channel, flags)[1](), form)
    raise_errors(result)
    if has_stopped(result):
        raise SystemExit(1)


@command.command(epilog=examples("stackgen rollout run platform --push"))
@_picks
@click.option("--interval", type=Duration(), default="15s", show_default=True, help="Between steps.")
@click.option("--timeout", type=Duration(), help="Give up after this long, and exit 1.")
@reads_reports
@connects
@reads_workloads
@ships
def run(
    stack: str | None, channel: str | None, interval: float, timeout: float | None, form: str, **flags: Any
) -> None:
    """Step until every rollout has finished or stopped, with a live display."""
    from rich.console import Console
    from rich.live import Live
    from rich.text import Text

    from stackgen.cli.console import printable
    from stackgen.features.rollout.commands import has_stopped, is_active, raise_errors

    fleet, step_once = _stepper(stack, channel, flags)
    console = Console(stderr=True, highlight=False, soft_wrap=True)
    with Live(console=console, transient=True, auto_refresh=False, redirect_stdout=False) as live:

        def show(result: Result) -> None:
            for line in event_lines(result):
                console.print(Text(printable(line)))
            live.update(Text(printable("\n".join(status_lines(result.edit.statuses)))), refresh=True)

        result = fleet.run(step_once, interval, timeout, show)
    show_result(result, form)
    raise_errors(result)
    if has_stopped(result) or is_active(result):
        raise SystemExit(1)


@command.command(epilog=examples("stackgen rollout status", "stackgen rollout status platform -o json"))
@_picks
@formats("json")
def status(stack: str | None, channel: str | None, form: str) -> None:
    """Show waves, versions, what each rollout waits for, and its earliest finish."""
    from stackgen.cli.console import printable, show_json
    from stackgen.features.rollout.queries import statuses

    found = statuses(fleet_root(), shipping.now(), stack, channel)
    if form == "json":
        show_json("RolloutStatus", rollouts=found)
    else:
        click.echo(printable("\n".join(status_lines(found)) or "There are no channels."))


@command.command(epilog=examples("stackgen rollout approve platform --wave prod --push"))
@_picks
@click.option("--wave", metavar="NAME", help="Default: the next one that asks for approval.")
@ships
def approve(stack: str | None, channel: str | None, wave: str | None, form: str, **flags: Any) -> None:
    """Let a wave start, in this rollout only."""
    show_result(rollouts(flags).act("approve", stack, channel, wave), form)


def _simple(verb: str, summary: str) -> None:
    @command.command(verb, help=summary, epilog=examples(f"stackgen rollout {verb} platform --push"))
    @_picks
    @ships
    def act(stack: str | None, channel: str | None, form: str, **flags: Any) -> None:
        show_result(rollouts(flags).act(verb, stack, channel), form)


_simple("pause", "Move no more clusters until `resume`.")
_simple("resume", "Go on after a pause or a halt. Clusters under way get a new deadline and soak.")
_simple("rollback", "Return every moved cluster to its earlier release, and hold the bad one.")


@command.command(epilog=examples("stackgen rollout history platform --cluster 'prod-*'"))
@_picks
@click.option(
    "--cluster", "globs", multiple=True, metavar="GLOB", help="Only these clusters' events. Repeatable."
)
@formats("json")
def history(stack: str | None, channel: str | None, globs: tuple[str, ...], form: str) -> None:
    """Show who or what moved which cluster, and on what evidence."""
    from stackgen.cli.console import show_json
    from stackgen.cli.tables import show_table
    from stackgen.features.rollout.queries import past_events

    events = past_events(fleet_root(), stack, channel, globs)
    if form == "json":
        show_json("RolloutHistory", events=events)
        return
    rows = (
        [
            e["time"],
            e["commit"][:8],
            e["actor"],
            f"{e['stack']}/{e['channel']}",
            e["event"],
            e["cluster"] or "",
            e["detail"],
        ]
        for e in events
    )
    show_table(("TIME", "COMMIT", "BY", "ROLLOUT", "EVENT", "CLUSTER", "DETAIL"), rows)
