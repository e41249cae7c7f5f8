"""The lock that a command holds while it writes."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from stackgen.adapters.disk.atomic import clear_staged
from stackgen.adapters.disk.lock import locked
from stackgen.adapters.git.checkout import FOR_HOOKS, Checkout, find_checkout
from stackgen.adapters.git.leftovers import clear_leftovers
from stackgen.adapters.git.move import finish_move

_HELD = "STACKGEN_TURN"  # tells a stackgen in a git hook that the one that it would wait for waits for it


@contextmanager
def write_lock(root: Path, *outputs: Path, note: Callable[[str], None]) -> Iterator[None]:
    """Waits for other writers, and repairs what a killed one left.

    Fleets in one checkout share its index, so they wait for each other too.
    """
    held = os.environ.get(_HELD, "").split("\n")
    folders = [folder for folder in (root, *outputs) if str(folder.resolve()) not in held]
    found = filter(None, map(find_checkout, folders))
    checkouts = {each.git_folder: each for each in found if str(each.git_folder) not in held}
    with locked(*folders, note=note), locked(*checkouts, note=note):
        for checkout in checkouts.values():
            repair(checkout, note)
        if root in folders:
            clear_staged(root)
        mine = (str(folder.resolve()) for folder in (*folders, *checkouts))
        token = FOR_HOOKS.set(((_HELD, "\n".join([*held, *mine])),))
        try:
            yield
        finally:
            FOR_HOOKS.reset(token)


def repair(checkout: Checkout, note: Callable[[str], None] = lambda _: None) -> None:
    """Clears git's stale locks, and finishes a move of the checkout that was cut short."""
    clear_leftovers(checkout.git_folder, note)
    finish_move(checkout, note)
