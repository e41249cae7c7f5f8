"""What a command changes beside the output."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from stackgen.model.files import FileTree
from stackgen.model.loss import Loss
from stackgen.output.changeset import ChangeSet


@dataclass(frozen=True, kw_only=True)
class Edit:
    """The default changes nothing, and so makes a plain render.

    `files` go by their path in the fleet, and all other paths by theirs in git.
    """

    changes: ChangeSet | None = None  # of the edited fleet, if that is not the loaded one
    files: FileTree = field(default_factory=dict)  # to write, such as a rollout's state
    exempt: Callable[[Loss], bool] = lambda _: False  # picks the losses that need no consent
    committed: frozenset[str] = frozenset()  # more paths for the commit
    subject: str | None = None
    trailers: Sequence[str] = ()
    redone: frozenset[str] = frozenset()  # the paths of this edit that the next attempt writes again
    # Picks such paths in any unpushed commit. It is given the commit, its other paths, and origin's tip.
    regenerated: Callable[[str, list[str], str], set[str]] = lambda *_: set()
