"""`stackgen plan`"""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from stackgen.cli.options import examples, fleet_root, formats, looks_inside, samples, selects_clusters

if TYPE_CHECKING:
    from stackgen.model.selection import Selection
    from stackgen.output.diff.changes import FleetPlan

_STYLES: dict[str, dict[str, Any]] = {
    "heading": {"bold": True},
    "danger": {"fg": "red", "bold": True},
    "warning": {"fg": "yellow", "bold": True},
    "+": {"fg": "green"},
    "-": {"fg": "red"},
    "!": {"fg": "yellow"},
}


@click.command("plan", epilog=examples("stackgen plan", "stackgen plan --base origin/main -o markdown"))
@selects_clusters
@click.option(
    "--base", default="HEAD", show_default=True, metavar="REV", help="Compare with the output committed here."
)
@looks_inside
@samples
@click.option("--exit-code", is_flag=True, help="Exit 1 if there are changes.")
@click.option(
    "--output",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="The output, if `render` is given --output.",
)
@click.option(
    "--skip-waves", is_flag=True, help="Don't exit 3 for a change that reaches several waves under `strict`."
)
@click.option(
    "--require-consent", is_flag=True, help="Exit 3 if `render` or a rollout's step would refuse the change."
)
@formats("json", "markdown")
def command(
    selection: Selection,
    base: str,
    deep: bool | None,
    sample: int | None,
    exit_code: bool,
    skip_waves: bool,
    require_consent: bool,
    output: Path | None,
    form: str,
) -> None:
    """Show what rendering would change, grouped across clusters.

    Then shows what the rollouts under way will change. Writes nothing. Give the digest that it
    prints to `render --expect`, and only this change is written.
    """
    from stackgen.cli.console import Console, show_problems
    from stackgen.cli.views.plan import refusal
    from stackgen.features.review.plan import plan
    from stackgen.output.options import RenderOptions

    if sample and (require_consent or deep is False):
        raise click.UsageError(
            "--sample can't go with --no-deep, or with --require-consent, which needs every cluster"
        )
    options = RenderOptions(
        selection=selection, output=output, skip_waves=skip_waves, deep=bool(sample) or deep, sample=sample
    )
    result, warnings = plan(fleet_root(), options, base, Console())
    show_problems(warnings)
    show_plan(result, form, "Plan")
    if not skip_waves and any(flag.needs_consent for flag in result.flags):
        raise SystemExit(3)
    if require_consent and result.refused:
        raise refusal(result)
    if exit_code and result.changed:
        raise SystemExit(1)


def show_plan(result: FleetPlan, form: str, kind: str) -> None:
    from stackgen.cli.console import printable, show_json
    from stackgen.cli.views.markdown import plan_markdown
    from stackgen.cli.views.plan import plan_json, plan_lines

    if form == "json":
        show_json(kind, **plan_json(result))
    elif form == "markdown":
        click.echo(plan_markdown(result), nl=False)
    else:
        for role, line in plan_lines(result):
            click.echo(click.style(printable(line).replace("\n", "\\n"), **_STYLES.get(role, {})))
