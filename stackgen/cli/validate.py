"""`stackgen validate`"""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from stackgen.cli.options import examples, fleet_root, formats, samples, selects_clusters

if TYPE_CHECKING:
    from stackgen.model.selection import Selection


@click.command(
    "validate",
    epilog=examples(
        "stackgen validate --crds clusters/prod/flux-system/gotk-components.yaml",
        "stackgen validate --cluster 'prod-*' -o json",
        "stackgen validate --kubernetes 1.35",
        "stackgen validate --deep --scan-report trivy.json --fail-on high",
    ),
)
@selects_clusters
@click.option(
    "--crds",
    multiple=True,
    type=click.Path(exists=True, path_type=Path),
    metavar="PATH",
    help="Also check objects against the CRDs in this file or folder. Repeatable.",
)
@click.option(
    "--deep", is_flag=True, help="Also build every chart and source. Needs the network, helm and kustomize."
)
@click.option(
    "--scan-report",
    "reports",
    multiple=True,
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    metavar="FILE",
    help="Hold the clusters' images against this Trivy or Grype JSON. Implies --deep. Repeatable.",
)
@click.option(
    "--fail-on",
    type=click.Choice(["unknown", "negligible", "low", "medium", "high", "critical"], case_sensitive=False),
    help="The lowest severity in a scan report that fails.  [default: high]",
)
@click.option(
    "--kubernetes",
    metavar="VERSION",
    help="List what would block an upgrade of the clusters to this version. Implies --deep.",
)
@samples
@formats("json", "github")
def command(
    selection: Selection,
    crds: tuple[Path, ...],
    deep: bool,
    reports: tuple[Path, ...],
    fail_on: str | None,
    kubernetes: str | None,
    sample: int | None,
    form: str,
) -> None:
    """Run every check, and write nothing.

    Exits 2 if there are errors, and 1 if only a scan report objects; warnings alone don't fail.
    """
    import os
    import re

    from stackgen.adapters.disk.files import DiskFiles
    from stackgen.base.errors import Problems, count, join_names
    from stackgen.base.findings import group_problems
    from stackgen.cli.console import Console, show_json, show_problems
    from stackgen.cli.views.annotations import annotation
    from stackgen.features.review.validate import Depth, validate

    if fail_on and not reports:
        raise click.UsageError("--fail-on needs --scan-report")
    if reports and (sample or kubernetes):
        raise click.UsageError(
            "--scan-report is for all that runs now, so it can't go with --sample or --kubernetes"
        )
    if kubernetes is not None and not re.fullmatch(r"v?1\.\d{1,3}(?:\.\d{1,3})?", kubernetes):
        raise click.BadParameter("write it like 1.35", param_hint="--kubernetes")
    console, asked = Console(), deep or reports or sample or kubernetes
    depth = Depth(reports, fail_on or "high", sample, kubernetes) if asked else None
    clusters, wrong, vulnerable = validate(root := fleet_root(), selection, crds, console, depth)
    problems = Problems(wrong + vulnerable)
    if form == "json":
        findings = [finding.to_json() for finding in group_problems(problems)]
        show_json("Validation", valid=not problems.failed, problems=findings)
    elif form == "github":
        top = DiskFiles(root).top
        for finding in group_problems(problems):
            click.echo(
                annotation(finding, os.path.relpath(root / finding.mark.file, top) if finding.mark else None)
            )
    else:
        show_problems(problems)
    if problems.failed and kubernetes:
        blocking: dict[str, set[str]] = {}
        for problem in (each for each in problems if each.cluster and not each.warning):
            blocking.setdefault(problem.addon or "(no one addon)", set()).add(problem.cluster)
        for addon, names in sorted(blocking.items()):
            console.note(f"{addon} blocks Kubernetes {kubernetes} on {join_names(sorted(names))}.")
    if problems.failed:
        raise SystemExit(2 if wrong.failed else 1)
    asked_for = f" for Kubernetes {kubernetes}" if kubernetes else ""
    console.note(f"{count(clusters, 'cluster')} checked{asked_for}, no errors.")
