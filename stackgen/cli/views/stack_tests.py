"""What came of stacks' tests, as text, JSON and JUnit."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from itertools import groupby
from typing import Any

import click

from stackgen.base.errors import count, mark_json, redact
from stackgen.base.findings import group_problems
from stackgen.cli.console import Console, printable, show_problems
from stackgen.features.stack_tests.run import Outcome

_COLOURS = {"passed": "green", "failed": "red", "skipped": "yellow"}


def show_outcomes(outcomes: Sequence[Outcome], console: Console, *, listed: bool) -> None:
    """Prints the failures and a summary. If `listed`, every test gets a line, on stdout."""
    for outcome in outcomes:
        if listed or outcome.failed:
            status = click.style(f"{outcome.status:7}", fg=_COLOURS[outcome.status])
            click.echo(f"{status} {printable(f'{outcome.test.stack}: {outcome.test.name}')}", err=not listed)
        for line in _upgrade_lines(outcome):
            click.echo(line)
        show_problems(outcome.problems)
        if outcome.updated:
            console.note(f"Wrote {outcome.test.snapshot}.")
    counts = Counter(outcome.status for outcome in outcomes)
    summary = ", ".join(f"{counts[status]} {status}" for status in _COLOURS if counts[status])
    unchecked = sum(outcome.unchecked for outcome in outcomes)
    left = [count(n, noun) for n, noun in ((counts["skipped"], "test"), (unchecked, "expectation")) if n]
    how = "Add --deep" if listed else "Run `stackgen test --deep`"
    more = f" {how} for {' and '.join(left)} more." if left else ""
    console.note(f"{count(len(outcomes), 'test')}: {summary}.{more}")


def as_json(outcome: Outcome) -> dict[str, Any]:
    return {
        "stack": outcome.test.stack,
        "name": outcome.test.name,
        **mark_json(outcome.test.mark),
        "status": outcome.status,
        "unchecked": outcome.unchecked,
        "updated": outcome.updated,
        "rehearsal": _upgrade_json(outcome),
        "problems": [finding.to_json() for finding in group_problems(outcome.problems)],
    }


def as_junit(outcomes: Sequence[Outcome]) -> str:
    """Returns a suite for each stack, with a case for each test."""
    from stackgen.cli.views.junit import Case, Suite, junit_document

    def case(outcome: Outcome) -> Case:
        if outcome.skipped:
            return Case(outcome.test.name, "skipped", "needs --deep")
        errors = [redact(f"{x.mark}: {x.message}") for x in outcome.problems if not x.warning]
        if not errors:
            return Case(outcome.test.name)
        return Case(outcome.test.name, "failure", errors[0].partition("\n")[0], "\n".join(errors))

    def suite(stack: str, own: list[Outcome]) -> Suite:
        partial = (outcome for outcome in own if outcome.unchecked)
        notes = [
            f"{x.test.name}: {count(x.unchecked, 'expectation')} unchecked without --deep" for x in partial
        ]
        return Suite(stack, [*map(case, own)], notes)

    by_stack = groupby(outcomes, lambda outcome: outcome.test.stack)
    return junit_document("stackgen test", (suite(stack, [*own]) for stack, own in by_stack))


def _upgrade_lines(outcome: Outcome) -> list[str]:
    if not (upgrade := outcome.upgrade):
        return []
    from stackgen.cli.views.rehearsal import text_lines

    details = text_lines(upgrade.rehearsal, failures=False) if upgrade.rehearsal else ()
    return [printable(f"  {upgrade.summary}"), *details]


def _upgrade_json(outcome: Outcome) -> dict[str, Any] | None:
    if not (upgrade := outcome.upgrade) or not upgrade.rehearsal:
        return None
    from stackgen.cli.views.rehearsal import rehearsal_json

    return {"from": upgrade.release, **rehearsal_json(upgrade.rehearsal)}
