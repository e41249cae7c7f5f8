"""`stackgen release`"""

from __future__ import annotations

import click

from stackgen.cli.options import examples, fleet_root, formats


@click.command("release", epilog=examples("stackgen release platform 1.4.0"))
@click.argument("stack")
@click.argument("version")
@formats("json")
def command(stack: str, version: str, form: str) -> None:
    """Freeze a stack's working copy, with its pins, under releases/.

    A release never changes. No cluster gets it until it chooses the version or a channel does.
    """
    from stackgen.cli.console import Console, show_json
    from stackgen.features.pins.release import release

    console = Console()
    folder, created = release(fleet_root(), stack, version, console)
    if form == "json":
        show_json("Release", stack=stack, version=version, path=folder, created=created)
    console.note(f"Wrote {folder}." if created else f"{folder} already holds this.")
    console.note(f"Next: stackgen promote {stack} {version} --channel CHANNEL")
