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
    from stackgen.features.catalogue.update import outdated_copies
    from stackgen.features.pins.catalogs import newer_releases
    from stackgen.features.pins.update import outdated

    console = Console()
    arrivals = newer_releases(fleet_root())
    # Until a catalog's stack is here, the clusters that run it can't be read.
    offers = outdated(fleet_root(), selection, console) if all(each.current for each in arrivals) else []
    rows = [
        {
            "addon": offer.request.addon,
            "source": f"{offer.request.url} {offer.request.name}".strip(),
            "wanted": offer.request.wanted,
            "current": offer.current,
            "inRange": offer.in_range,
            "latest": offer.latest,
        }
        for offer in offers
    ]
    for each in (each for each in arrivals if each.versions):
        versions = {"wanted": None, "current": each.current, "inRange": None, "latest": each.versions[-1]}
        rows.append({"addon": None, "stack": each.stack, "source": each.url, **versions})
    for copy in outdated_copies(fleet_root()):
        versions = {"wanted": None, "current": copy.current, "inRange": None, "latest": copy.latest}
        rows.append({"addon": None, "stack": copy.name, "source": "the catalogue", **versions})
    if form == "json":
        show_json("Outdated", sources=rows)
    elif rows:
        show_table(
            list(_COLUMNS.values()),
            [
                [row[key] or (f"stack {row['stack']}" if key == "addon" else "-") for key in _COLUMNS]
                for row in rows
            ],
        )
    else:
        console.note("Nothing is newer.")
    if exit_code and rows:
        raise SystemExit(1)
