"""`stackgen diff`"""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from stackgen.cli.options import examples, fleet_root, formats, looks_inside, selects_clusters

if TYPE_CHECKING:
    from stackgen.model.selection import Selection


@click.command(
    "diff", epilog=examples("stackgen diff platform 1.3.0 1.4.0", "stackgen diff platform 1.4.0 --deep")
)
@click.argument("stack")
@click.argument("old", metavar="RELEASE")
@click.argument("new", metavar="[RELEASE]", required=False)
@selects_clusters
@looks_inside
@click.option("--exit-code", is_flag=True, help="Exit 1 if there are changes.")
@formats("json", "markdown")
def command(
    stack: str, old: str, new: str | None, selection: Selection, deep: bool | None, exit_code: bool, form: str
) -> None:
    """Compare two releases of a stack, on the clusters that follow it.

    With one release, compares it with the working copy. Writes nothing.
    """
    from stackgen.cli.console import Console, show_problems
    from stackgen.cli.plan import show_plan
    from stackgen.features.review.diff import diff

    result, warnings = diff(fleet_root(), selection, stack, (old, new), Console(), deep=deep)
    show_problems(warnings)
    show_plan(result, form, "Diff")
    if exit_code and result.changed:
        raise SystemExit(1)
