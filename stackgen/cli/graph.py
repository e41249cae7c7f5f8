"""`stackgen graph`"""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from stackgen.cli.options import cluster_names, examples, fleet_root, formats, selects_clusters

if TYPE_CHECKING:
    from stackgen.model.selection import Selection


@click.command(
    "graph",
    epilog=examples("stackgen graph prod-eu", "stackgen graph prod-eu -o dot | dot -Tsvg > order.svg"),
)
@click.argument("cluster", required=False, shell_complete=cluster_names)
@selects_clusters
@formats("mermaid", "dot", "json")
def command(cluster: str | None, selection: Selection, form: str) -> None:
    """Draw one cluster's dependency order.

    In Mermaid and DOT, `after` is a dashed arrow.
    """
    from stackgen.cli.console import printable, show_json
    from stackgen.cli.views import graph
    from stackgen.features.review.inspect import Inspection

    inspection = Inspection.of(fleet_root(), cluster) if cluster else Inspection(fleet_root(), selection)
    built, name = inspection.build(), inspection.cluster.name
    nodes = graph.nodes_of(built.plan, built.rendered)
    if form == "json":
        addons = [
            {"name": n.name, "version": n.version, "dependsOn": n.depends_on, "after": n.after} for n in nodes
        ]
        show_json("Graph", cluster=name, addons=addons)
    else:
        draw = {"text": graph.tree, "mermaid": graph.mermaid, "dot": graph.dot}[form]
        click.echo(printable("\n".join(draw(name, nodes))))
