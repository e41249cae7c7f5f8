"""Typed access to YAML that someone else wrote.

A value of the wrong shape is reported and then reads as empty, so that one run finds every problem.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from stackgen.base.errors import InputError, Mark, Problems
from stackgen.base.tree import Step, as_text, dotted, kind_of, locate, walk
from stackgen.yamlio.emit import emit_value
from stackgen.yamlio.read import Bare
from stackgen.yamlio.scalars import OLD_BOOLEANS

CORRECT = "correct the bundle, or take another release of it"
_BOUNDS = ("minimum", "maximum")


@dataclass(frozen=True)
class Node:
    """A value and its place. An absent one has the value None and the place of its parent."""

    value: Any
    mark: Mark
    problems: Problems
    path: tuple[Step, ...] = ()

    def refuse(self, message: str, hint: str = CORRECT) -> None:
        """Reports an error at this value's place, without raising."""
        self.problems.error(message, self.mark, hint)

    def get(self, *keys: str) -> Node:
        node = self
        for key in keys:
            node = node._child(key, node.map().get(key))
        return node

    def need(self, key: str) -> Node:
        """Returns a child, and reports it if it is missing or empty."""
        node = self.get(key)
        if node.value in (None, "", [], {}) and isinstance(self.value, dict | None):
            node.refuse(f"'{dotted(node.path)}' is missing or empty")
        return node

    def map(self) -> dict[str, Any]:
        return self.value if self._holds(isinstance(self.value, dict), "a map") else {}

    def items(self) -> list[Node]:
        values = self.value if self._holds(isinstance(self.value, list), "a list") else []
        return [self._child(index, value) for index, value in enumerate(values)]

    def text(self) -> str:
        return str(self.value) if self._holds(isinstance(self.value, str), "text") else ""

    def texts(self) -> list[str]:
        return [item.text() for item in self.items()]

    def flag(self) -> bool:
        value = _plain(self.value)
        return self._holds(isinstance(value, bool), "true or false") and bool(value)

    def port(self) -> int:
        """Returns the value as a port number, or 0 if there is none."""
        whole = type(number := _plain(self.value)) is int
        if number is not None and not (whole and 0 <= number < 65536):
            self.refuse(f"'{dotted(self.path)}' must be a port number from 1 to 65535")
        return int(number) if whole else 0

    def labels(self) -> dict[str, str]:
        """Returns the value as labels or annotations, with every scalar made text.

        Publishers often leave the quotes off dates, numbers and booleans.
        """
        found = {}
        for key, value in self.map().items():
            self.get(key)._holds(not isinstance(value, dict | list), "text")
            found[str(key)] = "" if value is None else str(as_text(value))
        self._check_writable(found)
        return found

    def copy(self) -> Any:
        """Returns the value as plain data, which the caller may change."""
        data = _plain(self.value)
        self._check_writable(data)
        return data

    def _child(self, step: Step, value: Any) -> Node:
        mark = locate(self.value, step) if isinstance(step, int) or step in self.map() else None
        return Node(value, mark or self.mark, self.problems, (*self.path, step))

    def _holds(self, fits: bool, wanted: str) -> bool:
        if not fits and self.value is not None:
            what = f"'{dotted(self.path)}'" if self.path else "this document"
            self.refuse(f"{what} must be {wanted}, not {kind_of(self.value)}")
        return fits

    def _check_writable(self, data: Any) -> None:
        """Reports what the emitter would refuse, while its place in the bundle is still known."""
        try:
            emit_value(data)
        except InputError:
            for path, value in walk(data):
                leaf = None if isinstance(value, dict | list) else value
                try:
                    emit_value({path[-1]: leaf} if path and isinstance(path[-1], str) else leaf)
                except InputError as error:
                    self.problems.add(error.at(locate(self.value, *path) or self.mark).problems)


def _plain(value: Any, key: str = "") -> Any:
    """Copies a value to plain data as OLM reads it: in YAML 1.1, where `yes` and `off` are booleans."""
    if isinstance(value, dict):
        return {str(name): _plain(item, name) for name, item in value.items()}
    if isinstance(value, list):
        return [_plain(item) for item in value]
    if isinstance(value, Bare):
        return OLD_BOOLEANS.get(value, str(value))
    if isinstance(value, int) and not isinstance(value, bool):
        # A schema's bounds are floats to Kubernetes, and int64's limits are common ones.
        return float(value) if key in _BOUNDS and 2**53 < abs(value) <= 2**64 else int(value)
    return float(value) if isinstance(value, float) else value
