"""`stackgen where`"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from stackgen.cli.options import (
    examples,
    fleet_root,
    formats,
    reads_clusters,
    reads_reports,
    selects_clusters,
)

if TYPE_CHECKING:
    from stackgen.features.questions.where import Sighting
    from stackgen.model.selection import Selection


@click.command(
    "where",
    epilog=examples(
        "stackgen where cert-manager --version '<1.19.2'",
        "stackgen where --image ingress-nginx/controller --live",
    ),
)
@click.argument("name")
@click.option("--image", is_flag=True, help="NAME is an image, or the end of one. Needs helm and kustomize.")
@click.option("--version", "versions", metavar="RANGE", help="Only these versions, such as '<1.5'.")
@click.option("--live", is_flag=True, help="Go by the clusters' verdicts; --reports implies this.")
@reads_reports
@selects_clusters
@reads_clusters
@formats("json", "name")
def command(
    name: str,
    image: bool,
    versions: str | None,
    live: bool,
    reports: tuple[str, ...],
    max_age: float,
    selection: Selection,
    form: str,
    **access: Any,
) -> None:
    """Say which clusters have a chart, an addon or an image, in which version, and since when.

    It goes by the committed output; the inputs only select the clusters, and must load. NAME may be a
    glob. `-o name` prints only the clusters.
    """
    from stackgen.base.errors import Problems, count
    from stackgen.cli.console import Console, show_json, show_problems
    from stackgen.cli.tables import show_table
    from stackgen.features.questions.where import Question, where
    from stackgen.features.report import fleet_report
    from stackgen.features.verify.verifier import VerifyOptions

    root, verdicts, problems = fleet_root(), None, Problems()
    if live or reports:
        report = fleet_report(root, selection, reports, max_age, VerifyOptions(**access), problems)
        verdicts = {cluster.name: cluster for cluster in report.clusters}
    answer = where(root, Question(name, image, versions), selection, access["output"], verdicts, Console())
    show_problems([*problems, *answer.warnings])
    rows = [*map(_row, answer.sightings)]
    clusters = dict.fromkeys(row["cluster"] for row in rows)
    if form == "json":
        show_json("Sightings", live=verdicts is not None, complete=not answer.warnings, sightings=rows)
    elif form == "name":
        click.echo("".join(f"{cluster}\n" for cluster in clusters), nl=False)
    elif rows:
        keys = [key for key in ("state", "note") if any(row[key] for row in rows)]
        show_table(
            ("CLUSTER", "ADDON", "IMAGE" if image else "CHART", "VERSION", "SINCE", *map(str.upper, keys)),
            ([*_cells(row), *(row[key] or "" for key in keys)] for row in rows),
        )
    Console().note(f"{len(clusters)} of {count(answer.asked, 'cluster')}, going by {answer.source}.")


def _row(each: Sighting) -> dict[str, Any]:
    return {
        "cluster": each.spot.cluster,
        "addon": each.spot.addon,
        "name": each.thing.name,
        "version": each.thing.version or None,
        "since": each.since,
        "commit": each.commit,
        "orEarlier": each.or_earlier,
        "state": each.state,
        "note": each.note,
    }


def _cells(row: dict[str, Any]) -> list[str]:
    since = f"{row['since']} ({row['commit'][:8]}){' or earlier' * row['orEarlier']}"
    return [row["cluster"], row["addon"], row["name"], row["version"] or "-", since]
