"""Verdicts on the terminal, as they come in and when they are final."""

from __future__ import annotations

import shutil
import sys
import textwrap
from collections.abc import Iterator
from contextlib import contextmanager

import click
from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.text import Text

from stackgen.cli.console import printable
from stackgen.cli.tables import show_table, table
from stackgen.features.verify.verdicts import (
    SYMBOLS,
    explanations,
    queued,
    summary,
    tally,
    unchecked,
    worst_first,
)
from stackgen.features.verify.verifier import Watcher
from stackgen.model.report import ClusterReport, Report

_COLOURS = {"ready": "green", "paused": "blue", "progressing": "yellow"}
_MOST_CAUSES = 50


def _row(cluster: ClusterReport) -> list[str | Text]:
    state = Text(f"{SYMBOLS[cluster.state]} {cluster.state}", _COLOURS.get(cluster.state, "red"))
    return [cluster.name, state, tally(cluster.addons)]


@contextmanager
def watching(*, narrate: bool) -> Iterator[Watcher]:
    """Show a live table on a terminal. Elsewhere, if `narrate`, print a line for each change."""
    console = Console(stderr=True, highlight=False)
    known: dict[str, ClusterReport] = {}
    total = 0

    def display() -> RenderableType:
        clusters = worst_first(list(known.values()))
        rows = [[*_row(c), " ".join(c.message.split())] for c in clusters[: max(console.height - 4, 3)]]
        pending = f" Waiting for {total - len(clusters)} more." if total > len(clusters) else ""
        return Group(
            table(("CLUSTER", "STATE", "ADDONS", "WHY"), rows, crop=True), Text(summary(clusters) + pending)
        )

    def watcher(latest: dict[str, ClusterReport], clusters: int) -> None:
        nonlocal total
        for name, cluster in latest.items() if narrate and not console.is_terminal else ():
            old = known.get(name)
            if old is not cluster and (not old or (old.state, old.reason) != (cluster.state, cluster.reason)):
                click.echo(
                    printable(" ".join(f"{name}: {cluster.state}. {cluster.message}".split())), err=True
                )
        known.update(latest)
        total = clusters

    if not console.is_terminal:
        yield watcher
        return
    with Live(console=console, get_renderable=display, transient=True, redirect_stdout=False):
        yield watcher


def _fitted(line: str) -> str:
    """Wrap a line to the terminal's width. A hint stays whole, so that its command can be copied."""
    if not sys.stdout.isatty() or line.startswith("  hint:"):
        return line
    width = shutil.get_terminal_size().columns
    return textwrap.fill(line, width, subsequent_indent="    ", break_on_hyphens=False)


def show_report(report: Report) -> None:
    show_table(("CLUSTER", "STATE", "ADDONS"), map(_row, worst_first(report.clusters)))
    blocks = explanations(report.clusters)
    for block in blocks[:_MOST_CAUSES]:
        title, *lines = printable(block).split("\n")
        click.echo("\n".join(["", click.style(_fitted(title), bold=True), *map(_fitted, lines)]))
    if len(blocks) > _MOST_CAUSES:
        click.echo(f"\nand {len(blocks) - _MOST_CAUSES} more; -o json has them all")
    if notes := [*unchecked(report.clusters), *queued(report.clusters)][:_MOST_CAUSES]:
        click.echo("\n".join(["", *(_fitted(printable(note)) for note in notes)]))
    click.echo(f"\n{summary(report.clusters)}")
