"""`stackgen import clusters`"""

from __future__ import annotations

from collections import Counter
from typing import IO, TYPE_CHECKING, Any

import click

from stackgen.base import limits
from stackgen.base.errors import over_size
from stackgen.cli.options import connects, examples, fleet_root, formats, selects_clusters

if TYPE_CHECKING:
    from stackgen.features.importers.clusters.importer import Imported
    from stackgen.model.selection import Selection


@click.command(
    "clusters",
    epilog=examples(
        "stackgen import clusters --context mgmt --hub mgmt",
        "stackgen import clusters --from argocd --namespace argocd --prune",
        "stackgen import clusters --from kubeconfig --cluster 'prod-*'",
        "terraform output -json | stackgen import clusters --from terraform --input -",
    ),
)
@click.option(
    "--from",
    "sources",
    multiple=True,
    type=click.Choice(["capi", "ocm", "clusterprofile", "argocd", "kubeconfig", "terraform"]),
    help="Repeatable.  [default: all that the hub has]",
)
@click.option("--context", metavar="NAME", help="The hub's context.  [default: the current one]")
@click.option("-n", "--namespace", metavar="NAME", help="Only this namespace of the hub.")
@click.option(
    "--input",
    "printed",
    type=click.File("rb"),
    metavar="FILE",
    help="What `terraform output -json` printed; - is stdin.",
)
@click.option("--terraform-output", "output", metavar="NAME", help="The output to read.  [default: clusters]")
@selects_clusters
@click.option("--hub", metavar="CLUSTER", help="Make them spokes of this cluster.")
@click.option(
    "--variable",
    "variables",
    multiple=True,
    metavar="GLOB",
    help="Take these topology variables. Repeatable.",
)
@click.option(
    "--file", metavar="PATH", help="From stackgen.yaml.  [default: inventory/imported/CONTEXT.yaml]"
)
@click.option("--prune", is_flag=True, help="Drop the clusters that are no longer listed.")
@click.option("--dry-run", is_flag=True, help="Only say what would change.")
@connects
@formats("json")
def command(
    selection: Selection, form: str, printed: IO[bytes] | None, output: str | None, **options: Any
) -> None:
    """Snapshot the clusters of a hub, a kubeconfig or Terraform into the inventory.

    Credentials are left out, and no cluster is dropped without --prune.
    """
    from stackgen.cli.console import Console, printable, show_json
    from stackgen.features.importers.clusters.importer import ImportOptions, TerraformOutput, import_clusters

    if "terraform" in options["sources"]:
        if not printed:
            raise click.UsageError("--from terraform needs --input FILE")
        if len({*options["sources"]}) > 1 or any(options[x] for x in ("context", "namespace", "variables")):
            raise click.UsageError("--from terraform reads no hub; import from one in a run of its own")
        file, content = getattr(printed, "name", "-"), printed.read(limits.REPORT_BYTES + 1)
        if len(content) > limits.REPORT_BYTES:
            raise over_size(file, limits.REPORT_BYTES, "leave the other outputs out")
        options["terraform"] = TerraformOutput(file, content, output or "clusters")
    elif printed or output:
        raise click.UsageError("--input and --terraform-output go with --from terraform")
    console = Console()
    imported = import_clusters(fleet_root(), selection, ImportOptions(**options), console.note)
    records = imported.update.records
    clusters = [
        {
            "name": name,
            "source": imported.sources[name],
            "status": status,
            "withheld": records[name].withheld if name in records else [],
        }
        for name, status in sorted(imported.update.statuses.items())
    ]
    if form == "json":
        show_json("ClusterImport", file=imported.file, written=imported.written, clusters=clusters)
    else:
        for each in (each for each in clusters if each["status"] != "unchanged"):
            click.echo(printable(f"{each['status']:8} {each['name']} ({each['source']})"))
    for line in _summary(imported, options["dry_run"]):
        console.note(line)


def _summary(imported: Imported, dry_run: bool) -> list[str]:
    from stackgen.base.errors import join_names

    lines, records = [], imported.update.records.values()
    if withheld := sorted({path for record in records for path in record.withheld}):
        lines.append(f"Left out what may be a credential: {join_names(withheld, 8)}")
    if unasked := sorted({name for record in records for name in record.unasked}):
        lines.append(f"Left out topology variables, which --variable takes: {join_names(unasked, 8)}")
    counts = Counter(imported.update.statuses.values())
    if counts["missing"]:
        lines.append("Missing clusters stay in the inventory; --prune drops them.")
    counted = ", ".join(f"{number} {status}" for status, number in sorted(counts.items())) or "no clusters"
    done = "Wrote" if imported.written else "Did not write" if dry_run else "No change to"
    return [*lines, f"{done} {imported.file}: {counted}."]
