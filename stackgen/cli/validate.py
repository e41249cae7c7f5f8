"""`stackgen validate`"""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from stackgen.cli.options import examples, fleet_root, formats, selects_clusters

if TYPE_CHECKING:
    from stackgen.model.selection import Selection


@click.command(
    "validate", epilog=examples("stackgen validate", "stackgen validate --cluster 'prod-*' -o json")
)
@selects_clusters
@formats("json")
def command(selection: Selection, form: str) -> None:
    """Run every check, and write nothing.

    Exits 2 if there are errors; warnings alone don't fail.
    """
    from stackgen.cli.console import Console, show_json, show_problems
    from stackgen.errors import count
    from stackgen.findings import group_problems
    from stackgen.workflows.validate import validate

    console = Console()
    clusters, problems = validate(fleet_root(), selection, console)
    if form == "json":
        findings = [finding.to_json() for finding in group_problems(problems)]
        show_json("Validation", valid=not problems.failed, problems=findings)
    else:
        show_problems(problems)
    if problems.failed:
        raise SystemExit(2)
    console.note(f"{count(clusters, 'cluster')} checked, no errors.")
