"""`stackgen verify`"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from stackgen.cli.options import Duration, examples, fleet_root, formats, reads_clusters, selects_clusters

if TYPE_CHECKING:
    from stackgen.model.selection import Selection


@click.command(
    "verify",
    epilog=examples(
        "stackgen verify", "stackgen verify -l env=prod --wait --timeout 15m -o junit > verify.xml"
    ),
)
@selects_clusters
@click.option(
    "--wait", is_flag=True, help="Poll until all are ready, or a failure shows that Flux won't retry."
)
@click.option(
    "--timeout", type=Duration(), help="The deadline for the whole run.  [default with --wait: 10m]"
)
@click.option("--interval", type=Duration(), default="3s", show_default=True, help="Between polls.")
@reads_clusters
@formats("json", "junit")
def command(
    selection: Selection, wait: bool, timeout: float | None, interval: float, form: str, **access: Any
) -> None:
    """Say whether each cluster runs the rendered output.

    Exits 0 only if every addon is ready or deliberately paused, else 1.
    """
    import time

    from pydantic_core import to_json

    from stackgen.cli.console import show_problems
    from stackgen.cli.views.junit import junit
    from stackgen.cli.watch import show_report, watching
    from stackgen.features.verify.verifier import Verifier, VerifyOptions

    verifier = Verifier.load(fleet_root(), selection, VerifyOptions(**access))
    show_problems(verifier.warnings)
    with watching(narrate=wait) as watcher:
        if wait:
            report = verifier.wait(timeout or 600, interval, watcher)
        else:
            report = verifier.check(end=timeout and time.monotonic() + timeout, watcher=watcher)
    report = verifier.explained(report)
    if form == "text":
        show_report(report)
    else:
        click.echo(
            junit(report)
            if form == "junit"
            else to_json(report.to_json(), indent=2, ensure_ascii=True).decode()
        )
    if not report.good:
        raise SystemExit(1)
