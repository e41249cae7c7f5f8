"""Find the `${{ … }}` in a string."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import NamedTuple

from stackgen.base import limits
from stackgen.base.errors import InputError
from stackgen.compiler.templating.budget import too_long

_OPENING = re.compile(r"\$?\$\{\{")
_TOKEN = re.compile(r"""'[^'\\]*+(?:\\.[^'\\]*+)*'|"[^"\\]*+(?:\\.[^"\\]*+)*"|[{}'"]""", re.S)


class Expression(NamedTuple):
    source: str


@lru_cache(maxsize=8192)
def split(text: str) -> tuple[str | Expression, ...]:
    """Splits a text into literal parts and expressions, in order. `$${{` is a literal `${{`."""
    if len(text) > limits.EXPRESSION_SIZE:
        raise too_long()
    parts: list[str | Expression] = []
    position = 0
    while opening := _OPENING.search(text, position):
        parts.append(text[position : opening.start()])
        if opening[0] == "$${{":
            parts.append("${{")
            position = opening.end()
        else:
            end = _closing(text, opening.end())
            parts.append(Expression(text[opening.end() : end].strip()))
            position = end + 2
    return tuple(part for part in (*parts, text[position:]) if part != "")


def _closing(text: str, start: int) -> int:
    """Returns the index of the first `}}` that is outside every string and map literal."""
    depth = 0
    for token in _TOKEN.finditer(text, start):
        if token[0] in ("'", '"'):
            raise InputError("a quote in this expression is never closed", hint=f"add the closing {token[0]}")
        if token[0] == "{":
            depth += 1
        elif token[0] == "}" and depth:
            depth -= 1
        elif text.startswith("}}", token.start()):
            return token.start()
    raise InputError(
        "'${{' is never closed", hint="end the expression with '}}', or write $${{ for a literal"
    )
