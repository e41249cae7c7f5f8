"""`stackgen init`"""

from __future__ import annotations

from pathlib import Path

import click

from stackgen.cli.options import examples

_NEXT_STEPS = (
    "  stackgen render                           # see what it makes, in rendered/dev/",
    "  stackgen render --push                    # once you have committed these files",
    "  kubectl apply -f rendered/dev/sync.yaml   # once, on a cluster that runs Flux",
    "  stackgen verify --wait                    # through the kubeconfig context 'dev'",
)


@click.command(
    "init",
    epilog=examples(
        "stackgen init",
        "stackgen init fleet --url ssh://git@github.com/acme/fleet.git",
        "stackgen init --ci github",
    ),
)
@click.argument("directory", type=click.Path(file_okay=False, path_type=Path), default=".")
@click.option("--url", metavar="URL", help="Where Flux pulls from. Default: this checkout's origin.")
@click.option("--branch", metavar="NAME", help="The branch Flux follows. Default: the current one.")
@click.option(
    "--ci", type=click.Choice(["github", "gitlab"]), help="Write pipelines too; in a fleet, only those."
)
@click.option(
    "--install", metavar="URL", help="Where pipelines get stackgen, for pip. Default: where this one is from."
)
@click.option(
    "--inputs-branch", metavar="NAME", help="The branch that pipelines render, if Flux follows another."
)
@click.pass_obj
def command(
    start: Path,
    directory: Path,
    url: str | None,
    branch: str | None,
    ci: str | None,
    install: str | None,
    inputs_branch: str | None,
) -> None:
    """Start a fleet that renders at once.

    Writes stackgen.yaml, one stack, one cluster and schemas for editors. Never overwrites a file.
    """
    import os
    import shlex

    from stackgen.features.ci.init import init
    from stackgen.features.ci.pipelines import CiOptions

    if not ci and (install or inputs_branch):
        raise click.UsageError("--install and --inputs-branch go with --ci")
    started = init(start / directory, url, branch, CiOptions(ci, install, inputs_branch) if ci else None)
    lines = [*(f"Created {name}" for name in started.files), *started.todo]
    if "stackgen.yaml" in started.files:
        folder = os.path.relpath(start / directory)
        lines += ["", "Next:", *([] if folder == "." else [f"  cd {shlex.quote(folder)}"]), *_NEXT_STEPS]
    click.echo("\n".join(lines), err=True)
