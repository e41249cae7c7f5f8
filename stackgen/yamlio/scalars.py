"""What an unquoted scalar means to Go's YAML parsers."""

from __future__ import annotations

import math
import re
from functools import lru_cache
from typing import Any

from stackgen.base.tree import SpeltFloat, SpeltInt


def _cases(value: Any, *words: str) -> dict[str, Any]:
    return {form: value for word in words for form in (word, word.capitalize(), word.upper())}


_WORDS = {
    **_cases(None, "null", "~", ""),
    **_cases(True, "true"),
    **_cases(False, "false"),
    **{sign + word: float(sign + "inf") for sign in ("", "+", "-") for word in (".inf", ".Inf", ".INF")},
    **dict.fromkeys((".nan", ".NaN", ".NAN"), math.nan),
}

OLD_BOOLEANS = {**_cases(True, "y", "yes", "on"), **_cases(False, "n", "no", "off")}
"""The words that are booleans to Helm and kubectl, but text to kustomize."""

_INTEGER = re.compile(r"[-+]?(?:0[xX][0-9a-fA-F]+|0[bB][01]+|0[oO][0-7]+|(0[0-7]*)|[1-9][0-9]{0,19})")
_FLOAT = re.compile(r"[-+]?(?:\.[0-9]+|[0-9]+(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]+)?")


@lru_cache(maxsize=8192)
def resolve_plain(text: str) -> Any:
    """Reads an unquoted scalar as kustomize does, except that dates stay text."""
    if text in _WORDS:
        return _WORDS[text]
    if text[0] not in "0123456789+-.":
        return text
    digits = text if text[0] == "." else text.replace("_", "")
    spelt: SpeltInt | SpeltFloat
    match = _INTEGER.fullmatch(digits)
    number = int(digits, 8 if match[1] else 0) if match else None
    if number is not None and -(2**63) <= number < 2**64:  # Go tries what overflows as a float
        if str(number) == text:
            return number
        spelt = SpeltInt(number)
    elif _FLOAT.fullmatch(digits) and math.isfinite(float(digits)):
        spelt = SpeltFloat(digits)
    else:
        return text
    spelt.spelling = text
    return spelt
