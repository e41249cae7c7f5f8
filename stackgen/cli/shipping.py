"""What `promote` and the `rollout` commands share: their git options, and how they print."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from stackgen.cli.options import fleet_root, formats, looks_inside

if TYPE_CHECKING:
    from datetime import datetime

    from stackgen.features.rollout.commands import Rollouts
    from stackgen.features.rollout.result import Result

_MOST_EVENTS = 40


def ships(command: Callable[..., Any]) -> Callable[..., Any]:
    for option in (
        formats("json"),
        click.option(
            "--output",
            type=click.Path(file_okay=False, path_type=Path),
            metavar="DIR",
            help="As for `render`.",
        ),
        looks_inside,
        click.option("--skip-waves", is_flag=True, help="As for `render`."),
        click.option("--allow-removal", multiple=True, metavar="CLUSTER/ADDON", help="As for `render`."),
        click.option("--push", is_flag=True, help="Commit, and push to origin."),
        click.option("--commit", is_flag=True, help="Commit the state and the output together."),
    ):
        command = option(command)
    return command


def now() -> datetime:
    """Tells rollouts the time."""
    from stackgen.model import report

    return report.now()


def rollouts(flags: dict[str, Any]) -> Rollouts:
    """Returns the fleet's rollouts, to be changed as the options of `ships` say."""
    from stackgen.cli.console import Console
    from stackgen.features.rollout.commands import Rollouts
    from stackgen.output.options import RenderOptions

    return Rollouts(fleet_root(), RenderOptions(**flags), Console(), now)


def event_lines(result: Result) -> Iterator[str]:
    from stackgen.base.errors import join_names

    for name, (kind, cluster, detail) in result.events[:_MOST_EVENTS]:
        yield f"{name}: {cluster + ' ' if cluster else ''}{kind}: {detail}"
    if len(result.events) > _MOST_EVENTS:
        yield f"and {len(result.events) - _MOST_EVENTS} more"
    if any(event.kind == "rolled-back" for _, event in result.events):
        yield "Git can't undo everything: changes to CRDs and to data may stay."
    yield from result.notes
    if result.published.commit:
        yield f"Committed {result.published.commit[:12]}{', and pushed' if result.published.pushed else ''}."
    if result.published.branches:
        yield f"Updated {join_names(result.published.branches)}."
    if result.published.artifacts:
        yield f"Pushed the artifact of {join_names(result.published.artifacts)}."


def status_lines(statuses: list[dict[str, Any]]) -> Iterator[str]:
    from stackgen.base.errors import join_names
    from stackgen.features.rollout.fleet.wording import fleet_lines
    from stackgen.features.rollout.status import headline, wave_row

    for status in statuses:
        yield headline(status)
        rows = [wave_row(wave) for wave in status["waves"]]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        yield from ("  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
        notes: dict[str, list[str]] = {}
        for cluster in (
            cluster for wave in status["waves"] for cluster in wave["clusters"] if cluster["message"]
        ):
            stage = f" {cluster['stage']}" if status["stack"] or cluster["stage"] == "failed" else ""
            notes.setdefault(f"{stage}: {cluster['message']}", []).append(cluster["name"])
        yield from (f"  {join_names(names)}{note}" for note, names in list(notes.items())[:_MOST_EVENTS])
        if unchecked := [
            x["name"] for wave in status["waves"] for x in wave["clusters"] if x["workloadsUnchecked"]
        ]:
            yield f"  The workloads of {join_names(unchecked)} are unchecked: only Flux's verdict was read"
        for mask in status["masked"][:_MOST_EVENTS]:
            where = f"{mask['file']}:{mask['line']}"
            yield f"  {where} masks the release's change to {mask['path']} on {join_names(mask['clusters'])}"
        yield from () if status["stack"] else (f"  {line}" for line in fleet_lines(status))


def news_lines(result: Result) -> Iterator[str]:
    """Yields the statuses, with one line for all those that had finished before this command."""
    from stackgen.base.errors import join_names
    from stackgen.features.rollout.status import name_of

    touched = {name for name, _ in result.events} | result.errors.keys()
    over = [x for x in result.statuses if x["phase"] == "finished" and name_of(x) not in touched]
    over = over if len(result.statuses) > 1 else []
    yield from [f"Finished earlier: {join_names([*map(name_of, over)])}."] if over else []
    yield from status_lines([status for status in result.statuses if status not in over])


def show_result(result: Result, form: str, otherwise: str = "There are no channels.") -> None:
    from stackgen.cli.console import Console, printable, show_json, show_problems
    from stackgen.cli.views.plan import field_lines, group_json, headline

    raised = {replace(x, warning=True) for error in result.errors.values() for x in error.problems}
    show_problems([problem for problem in result.warnings if problem not in raised])
    for line in event_lines(result):
        Console().note(line)
    if form == "json":
        events = [
            {"rollout": name, "event": e.kind, "cluster": e.cluster or None, "detail": e.detail}
            for name, e in result.events
        ]
        show_json(
            "RolloutStatus",
            rollouts=result.statuses,
            events=events,
            commit=result.published.commit,
            pushed=result.published.pushed,
            branches=result.published.branches,
            artifacts=result.published.artifacts,
            **({} if result.carries is None else {"changes": [*map(group_json, result.carries)]}),
        )
        return
    lines = ["Changes"] if result.carries else []
    for group in result.carries or ():
        lines += [f"  {headline(group)}", *(f"    {line}" for line in field_lines(group))]
    lines += [*([""] if lines else []), *news_lines(result)]
    if lines or not result.events:
        click.echo(printable("\n".join(lines) or otherwise))
