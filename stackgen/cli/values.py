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

    Install a release with them, under the same name and namespace, and Flux adopts it later.
    """
    import json

    from stackgen.base.errors import InputError
    from stackgen.features.review.inspect import Inspection
    from stackgen.model.flux_names import namespace_for, release_name
    from stackgen.yamlio.emit import emit

    inspection = Inspection.of(fleet_root(), cluster, addon)
    merged = inspection.addon(addon, present=True)
    built = inspection.build()
    if not built.plan.addons[addon].spec.chart:
        raise InputError(
            f"'{addon}' has no chart, so it has no values", merged.mark, "see `stackgen explain`"
        )
    release = built.rendered.addons[addon].made[-1]
    values = release["spec"].get("values", {})
    click.echo(
        json.dumps(values, indent=2, sort_keys=True) if form == "json" else emit(values).removesuffix("\n")
    )
    notes = [f"For release {release_name(release)} in namespace {namespace_for(release, 'targetNamespace')}."]
    notes += [
        f"Its {key} are not included." for key in ("valuesFrom", "postRenderers") if release["spec"].get(key)
    ]
    click.echo(" ".join(notes), err=True)
