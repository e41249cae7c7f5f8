"""Values that a chart never reads, which are most often misspelt."""

from __future__ import annotations

import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from functools import cached_property, lru_cache
from typing import Any

from stackgen.base.errors import suggest
from stackgen.base.tree import dig, walk
from stackgen.deep.content.chart import Chart
from stackgen.deep.content.contents import texts
from stackgen.model.plan import Object

Path = tuple[str, ...]

_CHAIN = re.compile(r"(?:\.\w+)+")
_TAKES_ALL = re.compile(r"\b(?:range|toYaml|toJson)\b[^|}]*\.Values\b(?!\.)|\.Values *\| *to(?:Yaml|Json)")
_ONLY_TESTS = re.compile(r"\{\{-?\s*(?:else +)?if\b(?!.*(?:include|template|tpl|:=))", re.S)
_LOOKS_UP = re.compile(r"\b(?:index|get|dig|pluck|pick|hasKey|list)\b")


def unknown_keys(chart: Chart, values: Object) -> Iterator[tuple[Path, str]]:
    """Yields the keys of `values` that neither defaults, schema nor templates mention, with hints."""
    reader, nested = _reader(chart), dict(chart.subcharts)
    for entry in chart.dependencies:
        if entry.get("alias") and str(entry.get("name")) in chart.subcharts:
            nested[str(entry["alias"])] = chart.subcharts[str(entry["name"])]
    shared = {key: value for key, value in values.items() if key in nested or key == "global"}
    found = {
        path: hint
        for path, hint in reader.unknown(shared, chart.defaults, chart.schema, (), free=True)
        if path[1:] and not any(_knows_key(inner, path[-1]) for inner in chart.subcharts.values())
    }
    for key, inner in nested.items():
        if isinstance(values.get(key), dict):
            for path, hint in unknown_keys(inner, values[key]):
                if (
                    not reader.mentions((key, *path), loosely=True)
                    and dig(chart.defaults, key, *path) is None
                ):
                    found.setdefault((key, *path), hint)
    yield from found.items()
    own = {key: value for key, value in values.items() if key not in shared}
    yield from reader.unknown(own, chart.defaults, chart.schema, (), free=reader.takes_all)


def _knows_key(chart: Chart, key: str) -> bool:
    """Tells whether a chart, or one below it, has a key of this name anywhere."""
    return (
        _reader(chart).mentions((key,), loosely=True)
        or any(key in path for path, _ in walk(chart.defaults))
        or any(_knows_key(inner, key) for inner in chart.subcharts.values())
    )


@lru_cache(maxsize=64)
def _reader(chart: Chart) -> _Reader:
    return _Reader(chart)


class _Reader:
    """What a chart's templates read."""

    def __init__(self, chart: Chart) -> None:
        self._chart = chart

    def unknown(
        self, values: Object, defaults: Object, schema: Any, at: Path, *, free: bool
    ) -> Iterator[tuple[Path, str]]:
        """In a `free` map, which is copied or handed on, only a slip of the fingers is reported."""
        described = dig(schema, "properties")
        known = {*defaults, *(described if isinstance(described, dict) else ())}
        free |= bool(dig(schema, "additionalProperties") or dig(schema, "patternProperties"))
        for key, value in values.items():
            path, inner = (*at, key), defaults.get(key)
            if key not in known:
                suspect = not free or any(_is_slip(key, each) for each in known - values.keys())
                if suspect and not self.mentions(path, loosely=free):
                    yield path, suggest(key, known, "see the chart's values.yaml")
            elif isinstance(value, dict) and isinstance(inner, dict) and inner:
                whole = free or self._takes_whole(path)
                yield from self.unknown(value, inner, dig(described, key), path, free=whole)

    def mentions(self, path: Path, *, loosely: bool) -> bool:
        """Tells whether the chart names a path or, `loosely`, its last key."""
        key, dotted = re.escape(path[-1]), ".".join(path)
        return bool(
            f".{path[-1] if loosely else dotted}." in self._chains
            or any(f"{switch}.".startswith(f"{dotted}.") for switch in self._switches)
            or re.search(rf'"{key}"|["`. ]{re.escape(dotted)}"', self._chart.code)
            or re.search(rf"^[ #]*#[ #]*{key}:", self._values_text, re.M)
        )

    def _takes_whole(self, path: Path) -> bool:
        ends = (".".join(path[start:]) for start in range(len(path)))
        return (
            f".Values.{'.'.join(path)}" in self._handed_on
            or any(f".{end}" in self._handed_on for end in ends)
            or f'"{path[-1]}"' in self._look_ups
        )

    @cached_property
    def takes_all(self) -> bool:
        return bool(_TAKES_ALL.search(self._chart.code))

    @cached_property
    def _chains(self) -> str:
        return " ".join(f"{chain}." for chain in set(_CHAIN.findall(self._chart.code)))

    @cached_property
    def _handed_on(self) -> set[str]:
        """Returns the chains of fields whose value is used for more than a test, from `.Values` on."""
        actions = (
            action for action in self._chart.actions if not _ONLY_TESTS.match(action) or ")." in action
        )
        return {
            each[max(each.find(".Values."), 0) :] for action in actions for each in _CHAIN.findall(action)
        }

    @cached_property
    def _look_ups(self) -> str:
        return "\n".join(filter(_LOOKS_UP.search, self._chart.actions))

    @cached_property
    def _switches(self) -> list[str]:
        needed = self._chart.dependencies
        conditions = (str(entry.get("condition") or "").split(",") for entry in needed)
        tags = (f"tags.{tag}" for entry in needed for tag in texts(entry.get("tags")))
        return [*(each.strip() for listed in conditions for each in listed), *tags]

    @cached_property
    def _values_text(self) -> str:
        return self._chart.files.get("values.yaml", b"").decode(errors="replace")


def _is_slip(key: str, known: str) -> bool:
    """Tells whether two keys differ only in case, in one letter, or in the order of their letters."""
    one, other = key.lower(), known.lower()
    if re.findall(r"\d+", one) != re.findall(r"\d+", other) or min(len(one), len(other)) < 3:
        return one == other
    shared = sum(block.size for block in SequenceMatcher(None, one, other).get_matching_blocks())
    return sorted(one) == sorted(other) or (len(other) > 4 and max(len(one), len(other)) - shared <= 1)
