"""The paths that a policy opens in a tree, and the values that they may take."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from stackgen.base.errors import Mark
from stackgen.base.tree import Append, Map, as_text, locate

Path = tuple[str, ...]


class Grant(NamedTuple):
    """A path that a policy opens, with everything below it. Its steps are globs."""

    path: Path
    values: Sequence[str] | None = None  # globs; None for any value

    def covers(self, path: Path) -> bool:
        """Tells whether `path` is the granted path or lies below it."""
        return len(path) >= len(self.path) and self.meets(path)

    def meets(self, path: Path) -> bool:
        """Tells whether `path` is the granted path, or lies above or below it."""
        return all(map(fnmatchcase, path, self.path))

    def accepts(self, node: Any) -> bool:
        """Tells whether the grant allows this value.

        What an expression or `!unset` would leave can't be told, so a list of values rules them out.
        """
        if self.values is None:
            return True
        node = node.items if isinstance(node, Append) else node
        if isinstance(node, list):
            return all(map(self.accepts, node))
        if not isinstance(node, str | int | float) or ".." in as_text(node).split("/"):
            return False
        return any(fnmatchcase(as_text(node), value) for value in self.values)


class Denial(NamedTuple):
    path: Path
    mark: Mark | None
    values: Sequence[str] | None  # if the path is open, but not to this value


def denials(tree: Map, grants: Sequence[Grant], above: Path = ()) -> Iterator[Denial]:
    """Yields each path in the tree that no grant allows.

    Above an open path only a map will do: anything else would replace its closed neighbours too.
    """
    for key, node in tree.items():
        path, mark = (*above, key), locate(tree, key, key=True)
        covering = [grant for grant in grants if grant.covers(path)]
        if any(grant.accepts(node) for grant in covering):
            continue
        if isinstance(node, Map) and (covering or any(grant.meets(path) for grant in grants)):
            yield from denials(node, grants, path)
        else:
            yield Denial(path, mark, [value for grant in covering for value in grant.values or ()] or None)
