"""`stackgen rollout`"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

from stackgen.cli.options import Duration, connects, examples, fleet_root, formats, reads_reports
from stackgen.cli.shipping import STOPPED, event_lines, ship, ships, show_result, status_lines

if TYPE_CHECKING:
    from stackgen.features.rollout.edits import Result


@click.group("rollout", epilog=examples("stackgen rollout status", "stackgen rollout step --push"))
def command() -> None:
    """Move a channel's clusters to its target, wave by wave."""


def _picks(function: Callable[..., Any]) -> Callable[..., Any]:
    function = click.option("--channel", metavar="NAME", help="Only this channel.")(function)
    return click.argument("stack", required=False)(function)


def _step(stack: str | None, channel: str | None, flags: dict[str, Any]) -> Result:
    from stackgen.base.errors import Problem, RefusedError
    from stackgen.features.rollout.stepping import Sources, stepping

    flags = dict(flags)
    sources = Sources(fleet_root(), *map(flags.pop, ("reports", "max_age", "kubeconfig", "request_timeout")))
    try:
        result = ship("rollout step", stepping(stack, channel, sources), flags)
    except RefusedError as refusal:
        # If it was a rollback that the guard refused, the failure must still halt the rollout.
        ship("rollout step", stepping(stack, channel, sources, may_undo=False), flags)
        refusal.problems.append(
            Problem("the rollout has halted instead", hint="use `rollout rollback --allow-removal`")
        )
        raise
    result.outcome.warnings.add(sources.warnings)
    return result


def _exit_if_stopped(result: Result) -> None:
    if any(status["phase"] in STOPPED for status in result.statuses):
        raise SystemExit(1)


@command.command(
    epilog=examples("stackgen rollout step --push", "stackgen rollout step platform --reports reports/")
)
@_picks
@reads_reports
@connects
@ships
def step(stack: str | None, channel: str | None, form: str, **flags: Any) -> None:
    """Take verdicts, decide once, and render the clusters that move.

    Safe to run again and again, as from cron. Exits 1 if a rollout has halted or rolled back.
    """
    show_result(result := _step(stack, channel, flags), form)
    _exit_if_stopped(result)


@command.command(epilog=examples("stackgen rollout run platform --push"))
@_picks
@click.option("--interval", type=Duration(), default="15s", show_default=True, help="Between steps.")
@click.option("--timeout", type=Duration(), help="Give up after this long, and exit 1.")
@reads_reports
@connects
@ships
def run(
    stack: str | None, channel: str | None, interval: float, timeout: float | None, form: str, **flags: Any
) -> None:
    """Step until every rollout has finished or stopped, with a live display."""
    import time

    from rich.console import Console
    from rich.live import Live
    from rich.text import Text

    from stackgen.cli.console import printable

    end = time.monotonic() + (timeout or float("inf"))
    console = Console(stderr=True, highlight=False, soft_wrap=True)
    with Live(console=console, transient=True, auto_refresh=False, redirect_stdout=False) as live:
        while True:
            result = _step(stack, channel, flags)
            active = any(status["phase"] in ("running", "paused") for status in result.statuses)
            if not active or time.monotonic() >= end:
                break
            for line in event_lines(result):
                console.print(Text(printable(line)))
            live.update(Text(printable("\n".join(status_lines(result.statuses)))), refresh=True)
            time.sleep(max(0, min(interval, end - time.monotonic())))
            if flags["push"]:
                _follow_origin(result)
    show_result(result, form)
    _exit_if_stopped(result)
    if active:
        raise SystemExit(1)


def _follow_origin(result: Result) -> None:
    """So that an approval or a pause made elsewhere is seen."""
    from stackgen.adapters.git.checkout import find_checkout
    from stackgen.adapters.git.push import fast_forward
    from stackgen.adapters.locking import write_lock

    if checkout := find_checkout(result.outcome.output):
        with write_lock(fleet_root(), result.outcome.output, note=lambda _: None):
            fast_forward(checkout, result.outcome.branch)


@command.command(epilog=examples("stackgen rollout status", "stackgen rollout status platform -o json"))
@_picks
@formats("json")
def status(stack: str | None, channel: str | None, form: str) -> None:
    """Show waves, versions, what each rollout waits for, and its earliest finish."""
    from stackgen.cli.console import printable, show_json
    from stackgen.features.rollout.subscribers import statuses

    found = statuses(fleet_root(), stack, channel)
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
    from stackgen.features.rollout.stepping import acting

    show_result(ship("rollout approve", acting("approve", stack, channel, wave), flags), form)


def _simple(verb: str, summary: str) -> None:
    @command.command(verb, help=summary, epilog=examples(f"stackgen rollout {verb} platform --push"))
    @_picks
    @ships
    def act(stack: str | None, channel: str | None, form: str, **flags: Any) -> None:
        from stackgen.features.rollout.stepping import acting

        show_result(ship(f"rollout {verb}", acting(verb, stack, channel), flags), form)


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
    from stackgen.features.rollout.subscribers import past_events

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
