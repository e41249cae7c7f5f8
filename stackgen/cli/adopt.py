"""`stackgen adopt`"""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from stackgen.cli.import_flux import reads_old_repository
from stackgen.cli.options import connects, examples, formats

if TYPE_CHECKING:
    from stackgen.features.importers.adopt.step import Step

_MOST_DETAILS = 12
_ADVICE = {
    "mend": "Mend that",
    "push": "Commit and push {repository}",
    "connect": "Run those commands",
    "render": "Run that command, unless you have",
    "wait": "Wait for Flux",
}


@click.command(
    "adopt",
    epilog=examples(
        "stackgen adopt . --cluster-path clusters/prod",
        "stackgen adopt ../old --cluster-path prod=kubernetes/flux --dry-run",
    ),
)
@reads_old_repository
@click.option("--dry-run", is_flag=True, help="Only say what the next step is.")
@connects
@formats("json")
@click.pass_obj
def command(
    start: Path,
    repository: Path,
    paths: tuple[str, ...],
    sources: tuple[str, ...],
    dry_run: bool,
    kubeconfig: str | None,
    request_timeout: float,
    form: str,
) -> None:
    """Hand what `import flux` took over to the fleet, step by step.

    Each run reads the clusters, makes the next safe edits in REPO, and says what to push. It writes to no
    cluster, and commits nothing. Exits 1 if something must be mended first. Needs kustomize.
    """
    from stackgen.cli.console import printable, show_json
    from stackgen.features.importers.adopt.adopter import adopt
    from stackgen.features.importers.flux.repository import Request

    steps = adopt(start, Request(repository, paths, (), sources), kubeconfig, request_timeout, dry_run)
    wanted = {step.next for step in steps.values()}
    if form == "json":
        clusters = [_as_json(name, step) for name, step in steps.items()]
        show_json("Adoption", done=wanted == {"done"}, written=not dry_run, clusters=clusters)
    else:
        for name, step in steps.items():
            click.echo(printable("\n  ".join(_as_text(name, step))))
    place = "the changes" if repository == Path() else f"the changes in {repository}"
    advice = [text.format(repository=place) for key, text in _ADVICE.items() if key in wanted]
    if dry_run:
        click.echo("Nothing was written.", err=True)
    else:
        click.echo(". ".join([*advice, "Then run this again."]) if advice else "Done.", err=True)
    if "mend" in wanted:
        raise SystemExit(1)


def _as_text(name: str, step: Step) -> list[str]:
    from stackgen.base.errors import join_names

    lines = [f"{name}: {step.message}", *step.details[:_MOST_DETAILS]]
    if (more := len(step.details) - _MOST_DETAILS) > 0:
        lines.append(f"and {more} more, which -o json lists")
    files = _files(step).items()
    return [*lines, *(f"{verb}: {join_names(paths, 8)}" for verb, paths in files if paths)]


def _files(step: Step) -> dict[str, list[str]]:
    return {
        "changed": sorted(path for path, content in step.edits.items() if content is not None),
        "deleted": sorted(path for path, content in step.edits.items() if content is None),
    }


def _as_json(name: str, step: Step) -> dict[str, object]:
    return {"name": name, "next": step.next, "message": step.message, "details": step.details, **_files(step)}
