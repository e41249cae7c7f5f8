"""`vars`, evaluated as they are read, so that they may refer to each other in any order."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from itertools import dropwhile
from typing import Any

from stackgen.errors import InputError, Mark, Problems, closed_loop
from stackgen.model.tree import ABSENT, Map, TemplateKey, derive, dotted, is_dynamic, locate
from stackgen.resolve.evaluate import ContradictionError, Evaluator


class Variables(Mapping[str, Any]):
    def __init__(
        self,
        tree: Any,
        evaluator: Evaluator,
        path: str = "vars",
        reading: dict[str, Mark | None] | None = None,
    ) -> None:
        self.path = path
        self._tree: Map = tree if isinstance(tree, Map) else derive(tree if isinstance(tree, dict) else {})
        self._evaluator = evaluator
        self._reading = {} if reading is None else reading
        self._known: dict[str, Any] = {}

    def __getitem__(self, key: str) -> Any:
        value = self._known[key] if key in self._known else self._read(key)
        if value is ABSENT:
            raise KeyError(key)
        return value

    def __iter__(self) -> Iterator[str]:
        return iter(self._tree)

    def __len__(self) -> int:
        return len(self._tree)

    def _read(self, key: str) -> Any:
        node = self._tree[key]
        if is_dynamic(node):
            path = f"{self.path}.{dotted([key])}".replace(".[", "[")
            if path in self._reading:
                cycle = closed_loop(list(dropwhile(path.__ne__, self._reading)))
                chain = " -> ".join(cycle)
                raise ContradictionError(
                    f"vars refer to each other: {chain}", self._reading[cycle[0]], "break the cycle"
                )
            self._reading[path] = locate(self._tree, key)
            try:
                node = self._evaluator.force(node)
                if isinstance(node, Map) and node.dynamic and TemplateKey not in map(type, node):
                    node = Variables(node, self._evaluator, path, self._reading)
                else:
                    node = self._evaluator.evaluate(node)
            finally:
                del self._reading[path]
        self._known[key] = node
        return node

    def settled(self, problems: Problems, needed: set[str] | None = None) -> Map:
        """Every var that has a value. One that fails is an error if it is `needed`, or contradicts itself."""
        if not self._tree.dynamic:
            return self._tree
        values = {}
        for key in self._tree:
            wanted = needed is None or key in needed
            try:
                value = self.get(key, ABSENT)
                if isinstance(value, Variables):
                    value = value.settled(problems, None if wanted else set())
                if value is not ABSENT:
                    values[key] = value
            except InputError as error:
                if wanted or isinstance(error, ContradictionError):
                    problems.add(error.problems)
        return derive(values, self._tree)
