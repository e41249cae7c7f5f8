"""Rehearsals as text, JSON, JUnit and Markdown."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from itertools import groupby
from typing import Any

import click

from stackgen.base.errors import count, join_names, mark_json, redact
from stackgen.cli.console import place, printable, show_json
from stackgen.features.rehearse.result import Rehearsal, Rehearsals
from stackgen.model.kubernetes_apis import minor_of

Quote = Callable[[str], str]

_MARKDOWN_BYTES = 20_000
_MOST_LISTED = 30  # in one section of Markdown


def show_rehearsals(found: Rehearsals, form: str) -> None:
    if form == "json":
        rehearsals = [*map(rehearsal_json, found.results)]
        fields = {"base": found.base, "rollouts": found.rollouts, "leftOut": found.left_out}
        show_json("Rehearsal", passed=not found.failed, **fields, rehearsals=rehearsals)
    elif form == "junit":
        click.echo(_junit(found))
    elif form == "markdown":
        click.echo(_markdown(found), nl=False)
    else:
        for result in found.results:
            click.secho(printable(_headline(result, str)), bold=True)
            click.echo("\n".join([*text_lines(result), ""]))
        click.echo(printable(" ".join(_summary(found, str))))


def text_lines(result: Rehearsal, *, failures: bool = True) -> Iterator[str]:
    """Yields the lines below a rehearsal's headline."""
    yield printable(f"  {_scope(result, str)}")
    for problem in result.problems if failures else ():
        level = click.style("warning:", fg="yellow") if problem.warning else click.style("error:", fg="red")
        where = f"{printable(place(problem.mark))}: " if problem.mark else ""
        yield f"  {where}{level} {printable(': '.join(filter(None, (problem.addon, problem.message))))}"
        if problem.hint:
            yield f"    {click.style('hint:', fg='cyan')} {problem.hint}"
    for title, lines in _sections(result, str):
        yield from (f"  {title}:", *(f"    {printable(line)}" for line in lines))


def rehearsal_json(result: Rehearsal) -> dict[str, Any]:
    findings = [
        {
            "severity": "warning" if failure.as_problem().warning else "error",
            "kind": failure.kind,
            "addon": failure.addon,
            "object": failure.subject,
            "message": redact(failure.message),
            "hint": failure.hint,
            **mark_json(failure.mark),
            "inBase": failure.in_base,
        }
        for failure in result.failures
    ]
    return {
        "cluster": result.cluster,
        "clusters": result.stands_for,
        "passed": not result.failed,
        "kubernetes": result.kubernetes,
        "flux": result.flux,
        "changed": result.changed,
        "addons": result.addons,
        "findings": findings,
        "effects": [{"addon": x.addon, "action": x.action, "object": x.subject} for x in result.effects],
        "unrehearsed": [{"addon": addon, "reason": redact(why)} for addon, why in result.unrehearsed],
        "faked": result.faked,
        "seconds": round(result.seconds, 1),
        "kubeconfig": result.kubeconfig,
    }


def _headline(result: Rehearsal, quote: Quote) -> str:
    others = [quote(name) for name in result.stands_for if name != result.cluster]
    standing = f", which stands for {join_names(others, 10)} too" if others else ""
    verdict = "failed" if result.failed else _passed([result])
    return f"{quote(result.cluster)}{standing}: {verdict} in {result.seconds:.0f}s"


def _passed(results: list[Rehearsal]) -> str:
    has_gaps = any(x.unrehearsed or any(failure.in_base for failure in x.failures) for x in results)
    return "passed as far as it could be rehearsed" if has_gaps else "passed"


def _scope(result: Rehearsal, quote: Quote) -> str:
    wanted, rest = result.wanted_kubernetes, [quote(x) for x in result.addons if x not in result.changed]
    instead = (
        f" in place of {quote(wanted)}" if wanted and minor_of(wanted) != minor_of(result.kubernetes) else ""
    )
    beside = f", with {join_names(rest, 20)}" if rest else ""
    changed = join_names([*map(quote, result.changed)], 20)
    return f"Changed {changed}{beside}. Kubernetes {result.kubernetes}{instead}, Flux {result.flux}."


def _sections(result: Rehearsal, quote: Quote) -> Iterator[tuple[str, list[str]]]:
    for action, title in (
        ("deleted", "Deleted"),
        ("recreated", "Deleted and made again"),
        ("restarted", "Restarted"),
    ):
        effects = [effect for effect in result.effects if effect.action == action]
        by_addon = (
            (addon, [quote(x.subject) for x in own]) for addon, own in groupby(effects, lambda x: x.addon)
        )
        if lines := [f"{quote(addon or '(no addon)')}: {join_names(names, 10)}" for addon, names in by_addon]:
            yield title, lines
    if result.unrehearsed:
        yield "Not rehearsed", [f"{quote(addon)}: {quote(redact(why))}" for addon, why in result.unrehearsed]
    if result.faked:
        yield "Faked", [*map(quote, result.faked)]


def _summary(found: Rehearsals, quote: Quote) -> Iterator[str]:
    failed = sum(result.failed for result in found.results)
    clusters = count(sum(len(result.stands_for) for result in found.results), "cluster")
    if not found.results:
        yield "No cluster's addons change, so there is nothing to rehearse."
    else:
        verdict = f"{failed} failed" if failed else _passed(found.results)
        yield f"{count(len(found.results), 'rehearsal')} for {clusters}: {verdict}."
    if found.results and found.rollouts:
        yield f"That includes rolling out {', '.join(map(quote, found.rollouts))}."
    if found.left_out:
        names = join_names([*map(quote, found.left_out)], 10)
        yield f"The sample leaves out {count(len(found.left_out), 'cluster')}: {names}."


def _junit(found: Rehearsals) -> str:
    """Returns a suite for each rehearsal, with a case for each addon."""
    from stackgen.cli.views.junit import Case, Suite, junit_document

    def case(result: Rehearsal, addon: str) -> Case:
        own = [failure for failure in result.failures if failure.addon == addon]
        errors = [x.as_problem() for x in own if not x.as_problem().warning]
        lines = [redact(f"{x.mark}: {x.message}" if x.mark else x.message) for x in errors]
        gaps = [why for name, why in result.unrehearsed if name == addon]
        gaps += [failure.as_problem().message for failure in own if failure.in_base]
        if lines:
            return Case(addon or "namespaces", "failure", lines[0], "\n".join(lines))
        return Case(addon or "namespaces", "skipped", redact(gaps[0])) if gaps else Case(addon)

    suites = []
    for result in found.results:
        addons = dict.fromkeys([*result.addons, *(failure.addon for failure in result.failures)])
        note = "\n".join([_headline(result, str), *text_lines(result, failures=False)])
        suites.append(Suite(result.cluster, [case(result, addon) for addon in addons], [note]))
    left_out = [Suite(name, [Case("all", "skipped", "left out of the sample")]) for name in found.left_out]
    return junit_document("stackgen rehearse", suites + left_out)


def _markdown(found: Rehearsals) -> str:
    """Returns the rehearsals that fit, failed ones first."""
    from stackgen.cli.views.markdown import code
    from stackgen.features.ci.comment import REHEARSAL_MARKER

    def listed(lines: list[str]) -> str:
        more = [f"and {len(lines) - _MOST_LISTED} more"] * (len(lines) > _MOST_LISTED)
        return "".join(f"- {line}\n" for line in lines[:_MOST_LISTED] + more)

    def blocks(result: Rehearsal) -> Iterator[str]:
        yield f"\n#### {'❌ ' * result.failed}{_headline(result, code)}\n\n{_scope(result, code)}\n\n"
        for problem in sorted(result.problems, key=lambda problem: problem.warning):
            about = [code(str(each)) for each in (problem.addon, problem.mark) if each]
            level, hint = (
                "Warning" if problem.warning else "**Error**",
                problem.hint and f"\n  - Hint: {problem.hint}",
            )
            where = " at ".join(about) or "the Namespaces"
            yield f"- {level} in {where}: {code(redact(problem.message))}{hint}\n"
        for title, lines in _sections(result, code):
            folded = f"\n<details><summary>{title}</summary>\n\n{listed(lines)}\n</details>\n"
            yield folded if title == "Faked" else f"\n**{title}**\n\n{listed(lines)}"

    text = f"{REHEARSAL_MARKER}\n### stackgen rehearse\n\n{' '.join(_summary(found, code))}\n"
    for block in (
        block for result in sorted(found.results, key=lambda x: not x.failed) for block in blocks(result)
    ):
        if len((text + block).encode()) > _MARKDOWN_BYTES:
            return f"{text}\nThe rest doesn't fit here. Run `stackgen rehearse` to see everything.\n"
        text += block
    return text
