"""`stackgen report`"""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from stackgen.cli.options import examples, formats, reads_clusters, reads_reports, selects_clusters

if TYPE_CHECKING:
    from stackgen.model.selection import Selection


@click.command(
    "report",
    epilog=examples(
        "stackgen report", "stackgen report site/index.html --reports git@example.com:acme/reports.git"
    ),
)
@click.argument("file", type=click.Path(dir_okay=False, allow_dash=True), default="fleet.html")
@reads_reports
@selects_clusters
@reads_clusters
@formats("json")
@click.pass_obj
def command(
    start: Path,
    /,
    file: str,
    reports: tuple[str, ...],
    max_age: float,
    selection: Selection,
    form: str,
    **access: Any,
) -> None:
    """Write the fleet page, as one self-contained HTML file.

    FILE defaults to fleet.html; `-` is stdout. With `-o json` it prints the page's Report instead.
    """
    import json

    from stackgen.base.errors import Problems
    from stackgen.cli.console import show_problems
    from stackgen.features.report import fleet_report
    from stackgen.features.verify.page import fleet_page
    from stackgen.features.verify.verdicts import summary
    from stackgen.features.verify.verifier import VerifyOptions

    problems = Problems()
    report = fleet_report(start, selection, reports, max_age, VerifyOptions(**access), problems)
    show_problems(problems)
    if form == "json":
        click.echo(json.dumps(report.to_json(), indent=2))
    elif file == "-":
        click.echo(fleet_page(report))
    else:
        Path(file).parent.mkdir(parents=True, exist_ok=True)
        Path(file).write_text(fleet_page(report), encoding="utf-8")
        click.echo(f"Wrote {file}. {summary(report.clusters)}", err=True)
