"""Paths as people type them: `values.a.b[0]`, `values["x.y/z"]`, `values.x\\.y`."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

from stackgen.base.errors import InputError
from stackgen.base.tree import ABSENT, Step

_QUOTED = r""""(?P<{0}1>(?:[^"\\]|\\.)*)"|'(?P<{0}2>[^']*)'"""
_STEP = re.compile(
    rf"\.?\[(?:(?P<index>\d{{1,9}})|{_QUOTED.format('in')}|(?P<raw>[^\]]+))\]"
    rf"|(?:^|\.)(?:{_QUOTED.format('on')}|(?P<bare>(?:[^.\[\]\\]|\\.)+))",
    re.S,
)


def parse_path(text: str) -> tuple[Step, ...]:
    """Splits a typed path into its keys and list indexes."""
    steps: list[Step] = []
    position = 0
    while position < len(text) or not steps:
        match = _STEP.match(text, position)
        if not match:
            raise InputError(
                f"'{text}' is not a path", hint="""write it like values.a.b[0] or 'values["x.y"]'"""
            )
        found = match[match.lastgroup or 0]
        if match["index"]:
            steps.append(int(found))
        elif match["in2"] or match["on2"]:
            steps.append(found)
        else:
            steps.append(_unescaped(found, quoted=match.lastgroup in ("in1", "on1")))
        position = match.end()
    return tuple(steps)


def _unescaped(text: str, quoted: bool) -> str:
    """Resolves the backslash escapes in a key.

    In double quotes, JSON's escapes hold, since that is how paths are printed.
    """

    def meaning(escape: re.Match[str]) -> str:
        is_json = quoted and (len(escape[1]) > 1 or escape[1] in "bfnrt")
        return str(json.loads(f'"{escape[0]}"')) if is_json else escape[1]

    return re.sub(r"\\(u[0-9a-fA-F]{4}|.)" if quoted else r"\\(.)", meaning, text)


def follow(data: Any, path: Sequence[Step]) -> tuple[tuple[Step, ...], Any, Any]:
    """Looks a path up, and returns it as the data has it, its value or ABSENT, and the last container.

    A key with dots is also found when it was typed without quotes.
    """
    real: list[Step] = []
    rest, parent = list(path), data
    while rest:
        parent, keys = data, [".".join(map(str, rest[:size])) for size in range(1, len(rest) + 1)]
        if isinstance(data, list) and re.fullmatch(r"\d{1,9}", str(rest[0])) and int(rest[0]) < len(data):
            step: Step = int(rest.pop(0))
        elif isinstance(data, Mapping) and (
            size := next((n for n, key in enumerate(keys, 1) if key in data), 0)
        ):
            step, rest = keys[size - 1], rest[size:]
        else:
            return (*real, *rest), ABSENT, parent
        real.append(step)
        data = data[step]
    return tuple(real), data, parent
