"""`stackgen build`"""

from __future__ import annotations

import click

from stackgen.cli.options import cluster_names, examples, fleet_root, formats


@click.command(
    "build",
    epilog=examples("stackgen build prod-eu cert-manager", "stackgen build prod-eu | conftest test -"),
)
@click.argument("cluster", shell_complete=cluster_names)
@click.argument("addon", required=False)
@click.option(
    "--upgrade/--install",
    default=None,
    help="How to build charts.  [default: an upgrade if the output has the addon with other content]",
)
@formats("yaml", "json")
def command(cluster: str, addon: str | None, upgrade: bool | None, form: str) -> None:
    """Print the objects that a cluster's addons come to.

    Charts and sources are built as Flux builds them, with all patches. Secrets are not masked. Needs the
    network, helm and kustomize.
    """
    import json

    from stackgen.cli.console import Console, show_problems
    from stackgen.features.deep.build import build
    from stackgen.features.review.inspect import Inspection
    from stackgen.yamlio.emit import emit_all

    inspection = Inspection.of(root := fleet_root(), cluster, addon)
    if addon:
        (inspection.chart if "/" in addon else inspection.addon)(addon, present=True)
    objects, gaps = build(root, inspection.compiler, inspection.build(), addon, upgrade, Console())
    show_problems(gaps)
    if form == "json":
        click.echo(json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}, indent=2))
    else:
        click.echo(emit_all(objects), nl=False)
