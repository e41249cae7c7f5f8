"""The clusters that `--cluster` and `-l` narrow a command to."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

from stackgen.base.selector import Selector


@dataclass(frozen=True)
class Selection:
    globs: tuple[str, ...] = ()
    selector: Selector = field(default_factory=Selector)

    @property
    def narrows(self) -> bool:
        return bool(self.globs or self.selector.requirements)

    def includes(self, name: str, labels: Mapping[str, str] | None) -> bool:
        """Tells whether a cluster is selected. One whose labels can't be read may match any selector."""
        named = not self.globs or any(fnmatchcase(name, glob) for glob in self.globs)
        return named and (labels is None or self.selector.matches(labels))
