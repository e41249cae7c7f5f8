"""`stackgen init`"""

from __future__ import annotations

from pathlib import Path

import click

from stackgen.cli.options import examples


@click.command(
    "init", epilog=examples("stackgen init", "stackgen init fleet --url ssh://git@github.com/acme/fleet.git")
)
@click.argument("directory", type=click.Path(file_okay=False, path_type=Path), default=".")
@click.option("--url", metavar="URL", help="Where Flux pulls from. Default: this checkout's origin.")
@click.option("--branch", metavar="NAME", help="The branch Flux follows. Default: the current one.")
@click.pass_obj
def command(start: Path, directory: Path, url: str | None, branch: str | None) -> None:
    """Start a fleet that renders at once.

    Writes stackgen.yaml, one stack, one cluster and schemas for editors. Never overwrites a file.
    """
    import os
    import shlex

    from stackgen.workflows.init import PLACEHOLDER_URL, init

    files, chosen = init(start / directory, url, branch)
    lines = [f"Created {name}" for name in files]
    if chosen == PLACEHOLDER_URL:
        lines.append("Set repository.url in stackgen.yaml to the repository that Flux will pull.")
    folder = os.path.relpath(start / directory)
    lines.append(f"Next: stackgen{'' if folder == '.' else f' -C {shlex.quote(folder)}'} render")
    click.echo("\n".join(lines), err=True)
