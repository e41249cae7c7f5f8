"""Data with a blank in its text, which is quick to fill in many times."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from typing import Any

from stackgen.base.tree import frozen

Fill = Callable[[str], Any]

_COMMON = ("dependsOn", "sourceRef", "kubeConfig")  # most of a spoke's addons have the same
_common: dict[tuple[str, str], Fill] = {}


def stencil(data: Any, blank: str) -> Fill:
    """The parts without the blank are shared by all results, and so is the emitter's text of them."""
    return _holes(data, blank) or (lambda _: data)


def _holes(data: Any, blank: str) -> Fill | None:
    if isinstance(data, str):
        return (lambda text: data.replace(blank, text)) if blank in data else None
    if isinstance(data, dict):
        if any(blank in key for key in data):
            pairs = [(stencil(key, blank), stencil(value, blank)) for key, value in data.items()]
            return lambda text: {key(text): value(text) for key, value in pairs}
        found = ((key, _holes(value, blank)) for key, value in data.items())
        values = [(key, _once(fill, blank) if key in _COMMON else fill) for key, fill in found if fill]
        return _with(dict(data), values) if values else None
    if isinstance(data, list) and any(_holes(item, blank) for item in data):
        items = [stencil(item, blank) for item in data]
        return lambda text: [fill(text) for fill in items]
    return None


def _with(data: dict[str, Any], values: list[tuple[str, Fill]]) -> Fill:
    def filled(text: str) -> dict[str, Any]:
        result = data.copy()
        for key, fill in values:
            result[key] = fill(text)
        return result

    return filled


def _once(fill: Fill, blank: str) -> Fill:
    """Equal parts of different stencils are filled in, and emitted, once for each text."""
    return _common.setdefault(
        (repr(fill(blank)), blank), lru_cache(maxsize=1)(lambda text: frozen(fill(text)))
    )
