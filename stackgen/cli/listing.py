"""`stackgen list`"""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from stackgen.cli.options import examples, fleet_root, formats, selects_clusters

if TYPE_CHECKING:
    from stackgen.features.review.listing import Listing
    from stackgen.model.selection import Selection

Table = tuple[list[str], list[list[str]]]
_MOST_COLUMNS = 8


@click.command("list", epilog=examples("stackgen list", "stackgen list versions -l env=prod"))
@click.argument(
    "what",
    type=click.Choice(["clusters", "stacks", "releases", "addons", "versions", "requests"]),
    default="clusters",
)
@selects_clusters
@formats("json")
def command(what: str, selection: Selection, form: str) -> None:
    """List what the inputs ask for: clusters, stacks, releases, addons, versions and skew, or requests.

    `requests` sums the declared CPU and memory, and needs helm and kustomize. For what the clusters have been
    given, or run, see `where`.
    """
    from stackgen.cli.console import Console, show_json
    from stackgen.cli.tables import show_table
    from stackgen.features.review.listing import Listing

    if what == "requests":
        _show_requests(selection, form)
        return
    listing = Listing(fleet_root(), selection, Console())
    if form == "json":
        key = "addons" if what == "versions" else what
        show_json(f"{key.capitalize()[:-1]}List", **{key: getattr(listing, key)})
        return
    tables = {"clusters": _clusters, "stacks": _stacks, "releases": _releases, "addons": _addons}
    show_table(*tables.get(what, _versions)(listing))
    if what in ("versions", "addons"):
        Console().note(
            "These versions are what the inputs ask for. `stackgen where` says what clusters have."
        )


def _show_requests(selection: Selection, form: str) -> None:
    from stackgen.cli.console import Console, show_json, show_problems
    from stackgen.cli.tables import show_table
    from stackgen.cli.views.requests import requests_json, requests_tables
    from stackgen.features.questions.requests import requests

    found, gaps = requests(fleet_root(), selection, Console())
    show_problems(gaps)
    if form == "json":
        show_json("RequestList", complete=not gaps, clusters=requests_json(found))
        return
    by_addon, by_cluster = requests_tables(found)
    show_table(*by_addon)
    click.echo()
    show_table(*by_cluster)


def _releases(listing: Listing) -> Table:
    return ["STACK", "VERSION", "CLUSTERS", "TARGET OF", "HELD IN"], [
        [
            row["stack"],
            row["version"],
            str(len(row["clusters"])),
            *(",".join(row[key]) or "-" for key in ("targetOf", "heldIn")),
        ]
        for row in listing.releases
    ]


def _clusters(listing: Listing) -> Table:
    return ["NAME", "KUBERNETES", "ADDONS", "STACKS", "LABELS"], [
        [
            row["name"],
            row["kubernetes"] or "-",
            str(len(row["addons"])),
            ",".join(f"{name}@{release}" if release else name for name, release in row["stacks"].items())
            or "-",
            ",".join(map("=".join, row["labels"].items())),
        ]
        for row in listing.clusters
    ]


def _stacks(listing: Listing) -> Table:
    return ["NAME", "ADDONS", "CLUSTERS", "DESCRIPTION"], [
        [
            row["name"],
            str(len(row["addons"])),
            str(len(row["clusters"])),
            " ".join(row["description"].split()),
        ]
        for row in listing.stacks
    ]


def _addons(listing: Listing) -> Table:
    return ["NAME", "STACK", "CLUSTERS", "VERSIONS"], [
        [
            row["name"],
            ",".join(row["stacks"]) or "-",
            str(sum(len(each["clusters"]) for each in row["versions"])),
            ", ".join(each["version"] or "-" for each in row["versions"]),
        ]
        for row in listing.addons
    ]


def _versions(listing: Listing) -> Table:
    """A column for each cluster while they fit; else a row for each version."""
    from stackgen.cli.views.plan import where_text
    from stackgen.output.diff.grouping import Labels

    names = [cluster["name"] for cluster in listing.clusters]
    labels = Labels({cluster["name"]: cluster["labels"] for cluster in listing.clusters})
    rows = []
    for addon in (addon for addon in listing.addons if addon["versions"]):
        lead = [addon["name"], "skew" if addon["skew"] else ""]
        if len(names) <= _MOST_COLUMNS:
            has = {name: each["version"] or "yes" for each in addon["versions"] for name in each["clusters"]}
            rows.append([*lead, *(has.get(name, "-") for name in names)])
        else:
            rows += [
                [*lead, x["version"] or "-", where_text(labels.where(x["clusters"]))]
                for x in addon["versions"]
            ]
    return ["ADDON", "SKEW", *(names if len(names) <= _MOST_COLUMNS else ["VERSION", "CLUSTERS"])], rows
