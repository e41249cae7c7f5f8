"""`stackgen mirror`"""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from stackgen.cli.options import examples, fleet_root, formats, selects_clusters

if TYPE_CHECKING:
    from stackgen.model.selection import Selection


@click.command(
    "mirror",
    epilog=examples(
        "stackgen mirror --check",
        "stackgen mirror --to-archive fleet.tar",
        "stackgen mirror --from-archive fleet.tar",
    ),
)
@click.option("--check", is_flag=True, help="Copy nothing, and exit 1 if a mirror lacks something.")
@click.option(
    "--to-archive",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="FILE",
    help="Write everything to this file, and leave the mirrors alone.",
)
@click.option(
    "--from-archive",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    metavar="FILE",
    help="Take everything from this file. It needs no fleet.",
)
@click.option("--insecure", is_flag=True, help="The mirrors may speak plain HTTP.")
@selects_clusters
@formats("json")
def command(
    check: bool,
    to_archive: Path | None,
    from_archive: Path | None,
    insecure: bool,
    selection: Selection,
    form: str,
) -> None:
    """Copy the charts, artifacts and images that clusters pull from `mirrors` there, by digest.

    Needs helm and kustomize. Exits 1 if something is still missing, and 4 if a registry failed.
    """
    from collections import Counter

    from stackgen.base.errors import ExternalError, Problems
    from stackgen.cli.console import Console, show_json, show_problems
    from stackgen.cli.tables import show_table
    from stackgen.features.mirror.fill import MirrorOptions, mirror_archive, mirror_fleet

    if to_archive and (check or from_archive):
        raise click.UsageError("--to-archive goes with neither --check nor --from-archive")
    if from_archive and selection.narrows:
        raise click.UsageError("choose the clusters when you write the archive")
    options = MirrorOptions(check, insecure, to_archive)
    if from_archive:
        items, gaps = mirror_archive(from_archive, options, Console()), Problems()
    else:
        items, gaps = mirror_fleet(fleet_root(), selection, options, Console())
    show_problems(gaps)
    if form == "json":
        show_json("Mirroring", complete=not gaps, items=[item._asdict() for item in items])
    elif news := [item for item in items if item.status != "present"]:
        show_table(("STATUS", "REFERENCE", ""), ((x.status, x.reference, x.detail) for x in news))
    counts = Counter(item.status for item in items)
    Console().note(", ".join(f"{number} {status}" for status, number in sorted(counts.items())) + ".")
    if counts["failed"] or counts["missing"]:
        raise SystemExit(ExternalError.exit_code if counts["failed"] else 1)
