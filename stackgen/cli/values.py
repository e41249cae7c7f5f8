"""`stackgen values`"""

from __future__ import annotations

import click

from stackgen.cli.options import cluster_names, examples, fleet_root, formats


@click.command(
    "values",
    epilog=examples("stackgen values prod-eu cilium | helm install cilium cilium/cilium -n kube-system -f -"),
)
@click.argument("cluster", shell_complete=cluster_names)
@click.argument("addon")
@formats("yaml", "json")
def command(cluster: str, addon: str, form: str) -> None:
    """Print an addon's merged Helm values.

    Install a release with them, under the same name and namespace, and Flux adopts it later. One of an
    addon's `charts` is named ADDON/NAME.
    """
    import json

    from stackgen.base.errors import InputError, join_names
    from stackgen.features.review.inspect import Inspection
    from stackgen.model.flux_names import namespace_for, release_name
    from stackgen.yamlio.emit import emit

    inspection = Inspection.of(fleet_root(), cluster, addon)
    name, _, chart = addon.partition("/")
    merged = inspection.chart(addon, present=True) if chart else inspection.addon(name, present=True)
    built = inspection.build()
    charts = list(built.plan.addons[name].charts)
    if charts and not chart:
        hint = f"name one: {join_names([f'{name}/{each}' for each in charts])}"
        raise InputError(f"'{name}' has `charts`, each with values of its own", merged.mark, hint)
    if not (releases := built.rendered.addons[name].releases):
        raise InputError(f"'{name}' has no chart, so it has no values", merged.mark, "see `stackgen explain`")
    release = releases[charts.index(chart) if chart else 0]
    values = release["spec"].get("values", {})
    click.echo(
        json.dumps(values, indent=2, sort_keys=True) if form == "json" else emit(values).removesuffix("\n")
    )
    notes = [f"For release {release_name(release)} in namespace {namespace_for(release, 'targetNamespace')}."]
    notes += [
        f"Its {key} are not included." for key in ("valuesFrom", "postRenderers") if release["spec"].get(key)
    ]
    click.echo(" ".join(notes), err=True)
