"""`stackgen update`"""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from stackgen.cli.options import examples, fleet_root, formats, selects_clusters

if TYPE_CHECKING:
    from stackgen.features.catalogue.update import Merge
    from stackgen.model.selection import Selection


@click.command(
    "update",
    epilog=examples(
        "stackgen update", "stackgen update cert-manager --latest", "stackgen update --stack velero"
    ),
)
@click.argument("addons", nargs=-1, metavar="[ADDON]...")
@selects_clusters
@click.option("--latest", is_flag=True, help="Also edit versions in stacks/, to the newest there is.")
@click.option(
    "--promote",
    "channel",
    metavar="CHANNEL",
    help="Make the newest release of each catalog stack this channel's target.",
)
@click.option(
    "--stack",
    "stacks",
    multiple=True,
    metavar="NAME",
    help="Only merge the catalogue's changes into this stack, and mark conflicts in its files. Repeatable.",
)
@formats("json")
def command(
    addons: tuple[str, ...],
    selection: Selection,
    latest: bool,
    channel: str | None,
    stacks: tuple[str, ...],
    form: str,
) -> None:
    """Move pins to the newest that the inputs allow, and bring in the catalogs' new releases.

    It also merges the catalogue's changes into the stacks that `add` copied, unless they conflict.
    """
    from stackgen.base.errors import Problems
    from stackgen.cli.console import Console, place, show_json, show_problems
    from stackgen.cli.lock import change_json, change_line
    from stackgen.features.catalogue.update import update_copies
    from stackgen.features.pins.catalogs import update_catalogs
    from stackgen.features.pins.update import update

    if channel and addons:
        raise click.UsageError("--promote is for catalogs, so it takes no ADDON")
    if stacks and (addons or latest or channel or selection.narrows):
        raise click.UsageError("--stack moves no pins, so it takes no ADDON and no other option")
    console, warnings = Console(), Problems()
    merges = [] if addons else update_copies(fleet_root(), stacks, console.note)
    for merge in merges:
        console.note(_merge_text(merge))
    arrived, promoted = (
        update_catalogs(fleet_root(), channel, console) if not (addons or stacks) else ([], [])
    )
    for line in [f"Brought in {each}" for each in arrived] + [
        f"Promoted {each} to {channel}" for each in promoted
    ]:
        console.note(line)
    edits, changes = (
        ([], []) if stacks else update(fleet_root(), selection, addons, latest, console, warnings)
    )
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
            stacks=[*map(_merge_json, merges)],
        )
    if any(merge.written and merge.conflicts for merge in merges):
        raise SystemExit(1)
    lines = [f"Edited {place(edit.mark)}: {edit.old} → {edit.new}" for edit in edits] + [
        *map(change_line, changes)
    ]
    if lines or arrived or promoted or any(merge.written for merge in merges):
        console.note(
            "\n".join([*lines, "Next: stackgen lock, and stackgen plan" if stacks else "Next: stackgen plan"])
        )
    else:
        console.note("Nothing else to update." if merges else "Nothing to update.")


def _merge_text(merge: Merge) -> str:
    from stackgen.base.errors import count
    from stackgen.cli.console import place

    if not merge.conflicts:
        return f"Merged the catalogue's changes into stacks/{merge.name}"
    conflicts = count(len(merge.conflicts), "conflict")
    last = f"Merged the catalogue's changes into stacks/{merge.name}, with {conflicts} to resolve there."
    if not merge.written:
        last = (
            f"Left stacks/{merge.name} as it is: its update has {conflicts} with your edits. "
            f"`stackgen update --stack {merge.name}` merges it, and marks them in the files."
        )
    return "\n".join([*(f"{place(each.mark)}: conflict\n{each.text}" for each in merge.conflicts), last])


def _merge_json(merge: Merge) -> dict[str, object]:
    conflicts = [{**each.mark._asdict(), "text": each.text} for each in merge.conflicts]
    files = sorted([*merge.files, *merge.deleted])
    return {"name": merge.name, "written": merge.written, "files": files, "conflicts": conflicts}
