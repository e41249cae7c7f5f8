"""`stackgen gc`"""

from __future__ import annotations

import click

from stackgen.cli.options import examples, fleet_root, formats


@click.command("gc", epilog=examples("stackgen gc --dry-run", "stackgen gc --keep 3"))
@click.option("--dry-run", is_flag=True, help="Only list what would go.")
@click.option(
    "--keep",
    type=click.IntRange(min=1),
    default=1,
    show_default=True,
    help="The newest releases to keep, per stack.",
)
@formats("json")
def command(dry_run: bool, keep: int, form: str) -> None:
    """Delete the releases and vendored content that nothing needs.

    Whatever a cluster, a channel, a pin or a rollback needs is kept.
    """
    from stackgen.cli.console import Console, printable, show_json
    from stackgen.features.pins.gc import collect_garbage

    console = Console()
    folders = collect_garbage(fleet_root(), keep, dry_run, console)
    if form == "json":
        show_json("Garbage", written=not dry_run, deleted=folders)
    else:
        click.echo(printable("".join(f"{folder}\n" for folder in folders)), nl=False)
    console.note(
        f"{'Would delete' if dry_run else 'Deleted'} {len(folders)}." if folders else "Nothing to delete."
    )
