"""`stackgen lock`"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from stackgen.cli.options import examples, fleet_root, formats, selects_clusters

if TYPE_CHECKING:
    from stackgen.features.pins.lock import LockChange
    from stackgen.model.lock import Pin
    from stackgen.model.selection import Selection

_DONE = {"add": "Pinned", "remove": "Dropped", "move": "Moved", "restore": "Restored"}
_DUE = {
    "add": "Not pinned:",
    "remove": "Unused:",
    "restore": "Missing or edited in vendor/:",
    "moved-upstream": "Moved upstream:",
}


@click.command("lock", epilog=examples("stackgen lock", "stackgen lock --check"))
@selects_clusters
@click.option("--check", is_flag=True, help="Write nothing; exit 1 if the lock is stale or a tag has moved.")
@formats("json")
def command(selection: Selection, check: bool, form: str) -> None:
    """Pin versions, tags and branches in stackgen.lock.

    Keeps the pins that it has, and fetches into vendor/ what Flux can't fetch itself.
    """
    from stackgen.cli.console import Console, show_json
    from stackgen.features.pins.lock import check_lock, lock

    console = Console()
    changes = (check_lock if check else lock)(fleet_root(), selection, console)
    if form == "json":
        show_json("LockChanges", written=not check, changes=[*map(change_json, changes)])
    for change in changes:
        console.note(change_line(change, due=check))
    if not changes:
        console.note("stackgen.lock is up to date.")
    elif check:
        moved = any(change.action == "moved-upstream" for change in changes)
        console.note(
            "Run `stackgen lock`" + ("; `stackgen update ADDON` accepts a moved tag." if moved else ".")
        )
        raise SystemExit(1)


def _pin_text(pin: Pin) -> str:
    return " ".join(filter(None, (pin.version, (pin.commit or "")[:12], (pin.digest or "")[:19])))


def change_line(change: LockChange, *, due: bool = False) -> str:
    pins = " → ".join(dict.fromkeys(_pin_text(pin) for pin in (change.old, change.new) if pin))
    return f"{(_DUE if due else _DONE)[change.action]} {change.key}" + (f": {pins}" if pins else "")


def change_json(change: LockChange) -> dict[str, Any]:
    old, new = (pin and pin.model_dump(exclude_none=True) for pin in (change.old, change.new))
    return {"reference": change.key, "action": change.action, "old": old, "new": new}
