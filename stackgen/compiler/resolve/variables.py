"""`vars`, evaluated as they are read, so that they may refer to each other in any order."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from itertools import dropwhile
from typing import Any

from stackgen.base import limits
from stackgen.base.errors import InputError, LimitError, Mark, Problem, Problems, closed_loop, past_limit
from stackgen.base.tree import ABSENT, Map, TemplateKey, derive, dotted, is_dynamic, locate
from stackgen.compiler.resolve.evaluate import ContradictionError, Evaluator


class _Chain:
    """The vars that are being evaluated, each for the one before it."""

    def __init__(self) -> None:
        self.marks: dict[str, Mark | None] = {}
        self.longest = 0  # below the innermost, so far

    def reaches(self, length: int) -> None:
        """Raises if the chain would be too long with `length` more vars at its end.

        Vars that are known already count too, or the order of the file would matter.
        """
        self.longest = max(self.longest, length)
        if len(self.marks) + length > limits.REFERENCES:
            message = f"more than {limits.REFERENCES} vars refer to each other in a chain"
            raise LimitError(message, next(iter(self.marks.values())), "refer to the last one directly")


class Variables(Mapping[str, Any]):
    def __init__(
        self,
        tree: Any,
        evaluator: Evaluator,
        path: str = "vars",
        chain: _Chain | None = None,
    ) -> None:
        self.path = path
        self._tree: Map = tree if isinstance(tree, Map) else derive(tree if isinstance(tree, dict) else {})
        self._evaluator = evaluator
        self._chain = chain or _Chain()
        self._known: dict[str, Any] = {}
        self._lengths: dict[str, int] = {}  # of the chain that starts at each
        self._failed: dict[str, list[Problem]] = {}

    def __getitem__(self, key: str) -> Any:
        value = self._known[key] if key in self._known else self._read(key)
        if self._chain.marks and key in self._lengths:
            self._chain.reaches(self._lengths[key])
        if value is ABSENT:
            raise KeyError(key)
        return value

    def __iter__(self) -> Iterator[str]:
        return iter(self._tree)

    def __len__(self) -> int:
        return len(self._tree)

    def _read(self, key: str) -> Any:
        node = self._tree[key]
        self._known[key] = value = self._evaluate(key, node) if is_dynamic(node) else node
        return value

    def _evaluate(self, key: str, node: Any) -> Any:
        if key in self._failed:
            raise InputError.of(self._failed[key])
        chain, path = self._chain, f"{self.path}.{dotted([key])}".replace(".[", "[")
        if path in chain.marks:
            cycle = closed_loop(list(dropwhile(path.__ne__, chain.marks)))
            raise ContradictionError(
                f"vars refer to each other: {' -> '.join(cycle)}", chain.marks[cycle[0]], "break the cycle"
            )
        chain.marks[path], outer, chain.longest = locate(self._tree, key), chain.longest, 0
        try:
            chain.reaches(0)
            node = self._evaluator.force(node)
            if isinstance(node, Map) and node.dynamic and TemplateKey not in map(type, node):
                return Variables(node, self._evaluator, path, chain)
            return self._evaluator.evaluate(node)
        except InputError as error:
            if type(error) is InputError:  # or each var that reads it twice would double the work
                self._failed[key] = error.problems
            raise
        finally:
            del chain.marks[path]
            self._lengths[key], chain.longest = chain.longest + 1, outer

    def settled(self, problems: Problems, needed: set[str] | None = None) -> Map:
        """Evaluates all vars, and returns those that have a value.

        One that fails is reported if it is `needed`, or contradicts itself. With None, all are needed.
        """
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
                if past_limit(error.problems):
                    raise
                if wanted or isinstance(error, ContradictionError):
                    problems.add(error.problems)
        return derive(values, self._tree)
