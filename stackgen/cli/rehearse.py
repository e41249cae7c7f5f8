"""`stackgen rehearse`"""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from stackgen.cli.options import Duration, examples, fleet_root, formats, selects_clusters

if TYPE_CHECKING:
    from stackgen.model.selection import Selection


@click.command(
    "rehearse",
    epilog=examples(
        "stackgen rehearse",
        "stackgen rehearse --base origin/main --sample 3 -o markdown",
        "stackgen rehearse --cluster prod-eu --install --keep",
    ),
)
@selects_clusters
@click.option("--base", metavar="REV", help="Install the output committed here first.  [default: HEAD]")
@click.option("--install", is_flag=True, help="Have no base: install every addon on an empty cluster.")
@click.option(
    "--sample",
    type=click.IntRange(min=1),
    metavar="N",
    help="Rehearse at most N clusters, and say which are left out.",
)
@click.option("--timeout", type=Duration(), default="15m", show_default=True, help="For each cluster.")
@click.option("--keep", is_flag=True, help="Leave the control plane up, and print its kubeconfig's path.")
@click.option(
    "--output",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="The output, if `render` is given --output.",
)
@formats("json", "junit", "markdown")
def command(
    selection: Selection,
    base: str | None,
    install: bool,
    sample: int | None,
    timeout: float,
    keep: bool,
    output: Path | None,
    form: str,
) -> None:
    """Try the change on a throwaway control plane with real Flux.

    It installs the base on simulated nodes, applies the change, and says what happened. It takes no
    kubeconfig and reaches no cluster. Exits 1 if the change fails where the base did not. Needs Linux, and
    `stackgen tools install rehearse`.
    """
    import os

    from stackgen.adapters.control_plane.background import continue_in_child
    from stackgen.cli.staging import stage_display
    from stackgen.cli.views.rehearsal import show_rehearsals
    from stackgen.features.rehearse.fleet import Options, rehearsing

    if install and base:
        raise click.UsageError("--install has no base, so it can't go with --base")
    root = fleet_root()
    options = Options(selection, None if install else base or "HEAD", output, sample, timeout, keep)
    let_parent_go = continue_in_child() if keep else None
    with stage_display() as display, rehearsing(root, options, display) as (found, plane):
        display.clear()
        show_rehearsals(found, form)
        if plane and let_parent_go:
            display.note(f"The control plane is still up. End it with `kill {os.getpid()}`. To use it:")
            display.note(f"  export KUBECONFIG={plane.kubeconfig}")
            let_parent_go(int(found.failed))
            plane.keep_running()
    if found.failed:
        raise SystemExit(1)
