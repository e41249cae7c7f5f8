"""`stackgen outdated`"""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from stackgen.cli.options import examples, fleet_root, formats, selects_clusters

if TYPE_CHECKING:
    from stackgen.model.selection import Selection

_COLUMNS = {
    "addon": "ADDON",
    "wanted": "WANTED",
    "current": "CURRENT",
    "inRange": "IN RANGE",
    "latest": "LATEST",
    "source": "SOURCE",
}


@click.command("outdated", epilog=examples("stackgen outdated", "stackgen outdated -o json"))
@selects_clusters
@click.option("--exit-code", is_flag=True, help="Exit 1 if anything is newer.")
@formats("json")
def command(selection: Selection, exit_code: bool, form: str) -> None:
    """List what is newer upstream, in range and out of it."""
    from stackgen.cli.console import Console, show_json
    from stackgen.cli.tables import show_table
    from stackgen.workflows.update import outdated

    console = Console()
    rows = [
        {
            "addon": offer.request.addon,
            "source": f"{offer.request.url} {offer.request.name}".strip(),
            "wanted": offer.request.wanted,
            "current": offer.current,
            "inRange": offer.in_range,
            "latest": offer.latest,
        }
        for offer in outdated(fleet_root(), selection, console)
    ]
    if form == "json":
        show_json("Outdated", sources=rows)
    elif rows:
        show_table(list(_COLUMNS.values()), [[row[key] or "-" for key in _COLUMNS] for row in rows])
    else:
        console.note("Nothing is newer.")
    if exit_code and rows:
        raise SystemExit(1)
