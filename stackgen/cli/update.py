"""`stackgen update`"""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from stackgen.cli.options import examples, fleet_root, formats, selects_clusters

if TYPE_CHECKING:
    from stackgen.model.selection import Selection


@click.command("update", epilog=examples("stackgen update", "stackgen update cert-manager --latest"))
@click.argument("addons", nargs=-1, metavar="[ADDON]...")
@selects_clusters
@click.option("--latest", is_flag=True, help="Also edit versions in stacks/, to the newest there is.")
@click.option(
    "--promote",
    "channel",
    metavar="CHANNEL",
    help="Make the newest release of each catalog stack this channel's target.",
)
@formats("json")
def command(
    addons: tuple[str, ...], selection: Selection, latest: bool, channel: str | None, form: str
) -> None:
    """Move pins to the newest that the inputs allow, and bring in the catalogs' new releases."""
    from stackgen.base.errors import Problems
    from stackgen.cli.console import Console, place, show_json, show_problems
    from stackgen.cli.lock import change_json, change_line
    from stackgen.features.pins.catalogs import update_catalogs
    from stackgen.features.pins.update import update

    if channel and addons:
        raise click.UsageError("--promote is for catalogs, so it takes no ADDON")
    console, warnings = Console(), Problems()
    arrived, promoted = update_catalogs(fleet_root(), channel, console) if not addons else ([], [])
    for line in [f"Brought in {each}" for each in arrived] + [
        f"Promoted {each} to {channel}" for each in promoted
    ]:
        console.note(line)
    edits, changes = update(fleet_root(), selection, addons, latest, console, warnings)
    show_problems(warnings)
    if form == "json":
        edited = [{**edit.mark._asdict(), "old": edit.old, "new": edit.new} for edit in edits]
        show_json(
            "LockChanges",
            written=True,
            changes=[*map(change_json, changes)],
            edits=edited,
            releases=arrived,
            promoted=promoted,
        )
    lines = [f"Edited {place(edit.mark)}: {edit.old} → {edit.new}" for edit in edits] + [
        *map(change_line, changes)
    ]
    console.note(
        "\n".join([*lines, "Next: stackgen plan"]) if lines or arrived or promoted else "Nothing to update."
    )
