"""A command's turn to write: it waits for the others, and first puts right what a killed one left."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from stackgen.adapters.disk.atomic import clear_staged
from stackgen.adapters.disk.lock import locked
from stackgen.adapters.git.checkout import Checkout, find_checkout
from stackgen.adapters.git.leftovers import clear_leftovers
from stackgen.adapters.git.move import finish_move

_HELD = "STACKGEN_TURN"  # tells a stackgen in a git hook that the one that it would wait for waits for it


@contextmanager
def write_lock(root: Path, *outputs: Path, note: Callable[[str], None]) -> Iterator[None]:
    """Fleets in one checkout share its index, so they wait for each other too."""
    before = os.environ.get(_HELD, "")
    holder, *held = before.split("\n")
    held = [] if holder == str(os.getpid()) else held
    folders = [folder for folder in (root, *outputs) if str(folder.resolve()) not in held]
    found = filter(None, map(find_checkout, folders))
    checkouts = {each.git_folder: each for each in found if str(each.git_folder) not in held}
    with locked(*folders, note=note), locked(*checkouts, note=note):
        for checkout in checkouts.values():
            repair(checkout, note)
        if root in folders:
            clear_staged(root)
        mine = (str(folder.resolve()) for folder in (*folders, *checkouts))
        os.environ[_HELD] = "\n".join([str(os.getpid()), *held, *mine])
        try:
            yield
        finally:
            os.environ[_HELD] = before


def repair(checkout: Checkout, note: Callable[[str], None] = lambda _: None) -> None:
    clear_leftovers(checkout.git_folder, note)
    finish_move(checkout, note)
