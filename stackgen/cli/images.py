"""`stackgen images`"""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from stackgen.cli.options import examples, fleet_root, formats, selects_clusters

if TYPE_CHECKING:
    from stackgen.model.selection import Selection


@click.command(
    "images",
    epilog=examples(
        "stackgen images -l env=prod -o cyclonedx > prod.cdx.json",
        "stackgen images -o name | xargs -n1 trivy image --format json > scans.json",
    ),
)
@selects_clusters
@formats("json", "cyclonedx", "name")
def command(selection: Selection, form: str) -> None:
    """List every image and chart that the clusters pull.

    Needs the network, helm and kustomize. `-o name` prints only the images, one a line.
    """
    import json

    from stackgen.base.errors import join_names
    from stackgen.base.findings import group_problems
    from stackgen.cli.console import Console, printable, show_json, show_problems
    from stackgen.cli.tables import show_table
    from stackgen.cli.views.images import cyclonedx, images_json
    from stackgen.features.deep.images import images

    uses, gaps = images(fleet_root(), selection, Console())
    show_problems(gaps)
    if form == "json":
        show_json("ImageList", **images_json(uses, group_problems(gaps)))
    elif form == "cyclonedx":
        click.echo(json.dumps(cyclonedx(uses, complete=not gaps), indent=2))
    elif form == "name":
        for image in uses.images:
            click.echo(printable(image).replace("\n", "\\n"))
    else:
        rows = [("image", image, users) for image, users in uses.images.items()]
        rows += [("chart", " ".join(chart).strip(), users) for chart, users in uses.charts.items()]
        show_table(
            ("KIND", "NAME", "ADDONS", "CLUSTERS"),
            [
                (kind, name, join_names(sorted(u.addons)), join_names(sorted(u.clusters)))
                for kind, name, u in rows
            ],
        )
