"""The lists and the embedded YAML of a kustomization, with their places."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from stackgen.base.errors import InputError, Mark
from stackgen.base.tree import dig, locate
from stackgen.yamlio.read import read_all


def entries(node: Any, *keys: str) -> Iterator[tuple[Any, Mark | None]]:
    """Yields the items of the lists under `keys`, each with its place."""
    for key in keys:
        items = dig(node, key) or []
        if not isinstance(items, list):
            raise InputError(f"{key} must be a list", locate(node, key), "write one '- item' per line")
        for index, item in enumerate(items):
            yield item, locate(node, key, index)


def read_inline(text: str, mark: Mark | None) -> list[Any]:
    """Parses YAML that is held in a string, with positions that start below `mark`."""
    start = mark or Mark("")
    return read_all("\n" * start.line + text, start.file)


def joined(*parts: Any) -> dict[str, Any]:
    """Merges those of the parts that are maps. The last wins."""
    return {key: value for part in parts if isinstance(part, dict) for key, value in part.items()}
