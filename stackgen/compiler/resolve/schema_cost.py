"""What a `varsSchema` would cost, told before it runs: the validator can't be interrupted.

Only `$ref` lets a small schema do much work. Where one could mean several places, all of them count.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

from stackgen.base import limits
from stackgen.base.errors import LimitError, Mark
from stackgen.base.tree import walk

_REFERENCES = ("$ref", "$dynamicRef", "$recursiveRef")
_ON_THE_VALUE = ("allOf", "anyOf", "oneOf", "not", "if", "then", "else", "contentSchema")
_ON_ITEMS = ("items", "prefixItems", "additionalItems", "unevaluatedItems", "contains")
_DEEPEST = 2 * limits.NESTING


class SchemaCost:
    def __init__(self, schema: Any, mark: Mark | None) -> None:
        self._schema, self._mark = schema, mark
        maps = [node for _, node in walk(schema) if isinstance(node, dict)]
        self._refers = any(key in node for node in maps for key in _REFERENCES)
        self._roots = [schema, *(x for x in maps[1:] if isinstance(x.get("$id", x.get("id")), str))]
        self._anchors: dict[str, list[Any]] = {}
        for node in maps:
            for key in ("$anchor", "$dynamicAnchor", "$id", "id"):
                if isinstance(name := node.get(key), str):
                    self._anchors.setdefault(name.rpartition("#")[2], []).append(node)
        self._known: dict[tuple[int, int], int] = {}
        self._open: set[tuple[int, int]] = set()

    def check(self, values: Any) -> None:
        """Raises if validating these values would follow references too deeply or too often."""
        if self._refers:
            self._known, self._open = {}, set()
            self._cost(self._schema, values)

    def _cost(self, rule: Any, value: Any) -> int:
        key = id(rule), id(value)
        if not isinstance(rule, dict):
            return 1
        if key in self._open or len(self._open) > _DEEPEST:
            hint = "look for a `$ref` that leads back to itself, or a long chain of them"
            raise LimitError("varsSchema is nested too deeply", self._mark, hint)
        if key not in self._known:
            self._open.add(key)
            total = 1
            for inner, part in self._applied(rule, value):
                if (total := total + self._cost(inner, part)) > limits.SCHEMA_STEPS:
                    hint = f"it may apply {limits.SCHEMA_STEPS:,} rules; use each `$ref` less often"
                    raise LimitError("varsSchema does too much work", self._mark, hint)
            self._open.remove(key)
            self._known[key] = total
        return self._known[key]

    def _applied(self, rule: dict[str, Any], value: Any) -> Iterator[tuple[Any, Any]]:
        """Yields the subschemas that a schema may apply, each with the value that it applies to."""
        for key, inner in rule.items():
            if key in _REFERENCES and isinstance(inner, str):
                yield from ((target, value) for target in self._targets(inner))
            elif key in _ON_THE_VALUE:
                yield from ((each, value) for each in (inner if isinstance(inner, list) else [inner]))
            elif key in _ON_ITEMS and isinstance(value, list):
                rules = inner if isinstance(inner, list) else [inner] * len(value)
                yield from zip(rules, value, strict=False)
            elif isinstance(value, dict) and isinstance(inner, dict):
                yield from _on_map(key, inner, value, rule.get("properties"))

    def _targets(self, reference: str) -> list[Any]:
        address, _, fragment = unquote(reference).partition("#")
        if fragment and not fragment.startswith("/"):
            return self._anchors.get(fragment, [])
        name = address.rpartition("/")[2]
        found = [root for root in self._roots if name in str(root.get("$id", root.get("id")))]
        for step in fragment.split("/")[1:]:
            key = step.replace("~1", "/").replace("~0", "~")
            maps = (
                {str(n): x for n, x in enumerate(node)} if isinstance(node, list) else node for node in found
            )
            found = [node[key] for node in maps if isinstance(node, dict) and key in node]
        return found


def _on_map(key: str, inner: dict[str, Any], value: dict[str, Any], named: Any) -> Iterator[tuple[Any, Any]]:
    if key == "properties":
        yield from ((inner[name], value[name]) for name in inner.keys() & value.keys())
    elif key in ("dependentSchemas", "dependencies"):
        yield from ((inner[name], value) for name in inner.keys() & value.keys())
    elif key == "patternProperties":
        yield from ((rule, part) for rule in inner.values() for part in value.values())
    elif key in ("additionalProperties", "unevaluatedProperties"):
        yield from ((inner, value[name]) for name in value if not (isinstance(named, dict) and name in named))
    elif key == "propertyNames":
        yield from ((inner, name) for name in value)
