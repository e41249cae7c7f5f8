"""`stackgen import cluster-stack`"""

from __future__ import annotations

from pathlib import Path

import click

from stackgen.cli.options import examples, fleet_root, formats


@click.command(
    "cluster-stack",
    epilog=examples(
        "stackgen import cluster-stack ../cluster-stacks/providers/openstack/scs2",
        "stackgen import cluster-stack ~/Downloads/docker-scs-1-30-v1 --name lab",
    ),
)
@click.argument("directory", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--name", metavar="STACK", help="The new stack's name. Default: <provider>-<name>.")
@formats("json")
def command(directory: Path, name: str | None, form: str) -> None:
    """Convert a Sovereign Cloud Stack source folder or release into a stack.

    Lists what it could not carry over. Needs helm, and never overwrites a file.
    """
    from stackgen.base.errors import count
    from stackgen.cli.console import Console, printable, show_json
    from stackgen.features.importers.cluster_stack.importer import import_cluster_stack

    stack, files, omissions = import_cluster_stack(fleet_root(), directory.resolve(), name)
    if form == "json":
        show_json("ImportedStack", stack=stack, files=files, omissions=[each._asdict() for each in omissions])
    else:
        click.echo(printable("".join(f"{file}: {message}\n" for file, message in omissions)), nl=False)
    console = Console()
    console.note(
        f"Created stacks/{stack} with {count(len(files), 'file')}. Its stack.yaml lists what differs."
    )
    console.note(f"Next: give a Cluster a `hub` and `stacks: [{stack}]`, then run `stackgen render`.")
