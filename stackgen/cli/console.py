"""Data to stdout; progress and diagnostics to stderr."""

from __future__ import annotations

import json
import os
import re
import sys
import time
from collections.abc import Iterable
from typing import Any

import click

from stackgen.base.errors import Mark, Problem, count, join_names, redact
from stackgen.base.findings import Finding, group_problems

_MOST_PROBLEMS = 100
_CONTROL = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")
QUIET_SECONDS = 3  # before a log gets its first line of progress


def printable(text: str) -> str:
    """Users' text must not drive the terminal, or show credentials."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], redact(text))


def show_json(kind: str, **fields: Any) -> None:
    click.echo(json.dumps({"apiVersion": "stackgen/v1", "kind": kind, **fields}, indent=2))


def place(mark: Mark) -> str:
    """From the current folder if that is in the fleet, so that terminals and editors can follow it."""
    root = click.get_current_context().meta.get("root")
    if root and os.path.commonpath([root, os.getcwd()]) == str(root):
        mark = mark._replace(file=os.path.relpath(root / mark.file))
    return str(mark)


def show_problems(problems: Iterable[Problem]) -> None:
    findings = group_problems(problems)
    for finding in findings[:_MOST_PROBLEMS]:
        _show(finding)
    if len(findings) > _MOST_PROBLEMS:
        rest = count(len(findings) - _MOST_PROBLEMS, "more problem")
        click.echo(f"and {rest}; `stackgen validate -o json` lists them all", err=True)


def _show(finding: Finding) -> None:
    level = click.style(f"{finding.severity}:", fg="yellow" if finding.warning else "red", bold=True)
    where = f"{printable(place(finding.mark))}: " if finding.mark else ""
    lines = [f"{where}{level} {printable(finding.message)}"]
    if finding.variants:
        lines[0] += f" (and {finding.variants} like it)"
    scope = [f"addon {join_names(finding.addons)}"] if finding.addons else []
    if len(finding.clusters) == 1:
        scope.append(f"cluster {finding.clusters[0]}")
    elif finding.clusters:
        scope.append(f"{len(finding.clusters)} clusters: {join_names(finding.clusters)}")
    if scope:
        lines.append(f"  in {printable(', on '.join(scope))}")
    if finding.hint:
        lines.append(f"  {click.style('hint:', fg='cyan')} {printable(finding.hint)}")
    click.echo("\n".join(lines), err=True)


class Console:
    """Shows progress once a run is long enough to wonder about."""

    def __init__(self) -> None:
        self._terminal = sys.stderr.isatty()
        self._next = time.monotonic() + (0.5 if self._terminal else QUIET_SECONDS)
        self._shown = False

    def note(self, text: str) -> None:
        click.echo(printable(text), err=True)

    def progress(self, doing: str, done: int, total: int) -> None:
        if done == total and self._shown:
            click.echo("\r\x1b[K", err=True, nl=False)
            self._shown = False
        elif done < total and (now := time.monotonic()) >= self._next:
            self._next, self._shown = now + (0.1 if self._terminal else 5), self._terminal
            start = "\r\x1b[K" if self._terminal else ""
            click.echo(f"{start}{doing} {done:,} of {total:,} clusters", err=True, nl=not self._terminal)
