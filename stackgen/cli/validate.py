"""`stackgen validate`"""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from stackgen.cli.options import examples, fleet_root, formats, selects_clusters

if TYPE_CHECKING:
    from stackgen.model.selection import Selection


@click.command(
    "validate",
    epilog=examples(
        "stackgen validate --crds clusters/prod/flux-system/gotk-components.yaml",
        "stackgen validate --cluster 'prod-*' -o json",
    ),
)
@selects_clusters
@click.option(
    "--crds",
    multiple=True,
    type=click.Path(exists=True, path_type=Path),
    metavar="PATH",
    help="Also check objects against the CRDs in this file or folder. Repeatable.",
)
@formats("json", "github")
def command(selection: Selection, crds: tuple[Path, ...], form: str) -> None:
    """Run every check, and write nothing.

    Exits 2 if there are errors; warnings alone don't fail.
    """
    import os

    from stackgen.cli.console import Console, show_json, show_problems
    from stackgen.errors import count
    from stackgen.findings import group_problems
    from stackgen.load.disk import DiskFiles
    from stackgen.views.annotations import annotation
    from stackgen.workflows.validate import validate

    console = Console()
    clusters, problems = validate(root := fleet_root(), selection, crds, console)
    if form == "json":
        findings = [finding.to_json() for finding in group_problems(problems)]
        show_json("Validation", valid=not problems.failed, problems=findings)
    elif form == "github":
        top = DiskFiles(root).top
        for finding in group_problems(problems):
            click.echo(
                annotation(finding, os.path.relpath(root / finding.mark.file, top) if finding.mark else None)
            )
    else:
        show_problems(problems)
    if problems.failed:
        raise SystemExit(2)
    console.note(f"{count(clusters, 'cluster')} checked, no errors.")
