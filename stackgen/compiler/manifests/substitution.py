"""The part of Flux's `postBuild` substitution that can be known without a cluster."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

from stackgen.base.tree import as_text, dig
from stackgen.model.plan import Object

_SWITCH = "kustomize.toolkit.fluxcd.io/substitute"
_TOKEN = re.compile(r"\$\$|\$\{(\w*)(:?[-=?+]|:|//?|,,?|\^\^?|)|\}")
_DEEPEST = 20

Sources = Callable[[Any, str], str | None]
"""A function that returns a variable from an entry of `substituteFrom`, or None if that lacks it."""


class UnknownVariableError(Exception):
    """A variable whose value only the cluster knows. The error's text is the reference to it."""


def _unreadable(entry: Any, name: str) -> str | None:
    raise UnknownVariableError(f"${{{name}}}")


def is_substituted(data: Object, post_build: Any) -> bool:
    """Tells whether Flux substitutes variables in this object."""
    if any(dig(data, "metadata", key, _SWITCH) == "disabled" for key in ("labels", "annotations")):
        return False
    given = dig(post_build, "substitute") or dig(post_build, "substituteFrom")
    return bool(given) or dig(post_build, "substituteStrategy") == "Always"


def substitute(text: str, post_build: Object, read: Sources = _unreadable) -> str:
    """Replaces the `${…}` in a text as Flux would, or raises UnknownVariableError.

    Inline variables beat those of `substituteFrom`, which `read` looks up. One that is not set is empty.
    """
    inline = post_build.get("substitute") or {}

    def value_of(name: str) -> str:
        if name in inline:
            return as_text(inline[name])
        found = (read(entry, name) for entry in reversed(post_build.get("substituteFrom") or ()))
        return next((each for each in found if each is not None), "")

    def expand(start: int, nested: int) -> tuple[str, int]:
        """Returns the text from `start` to its end, or to the brace that closes it, and where that is."""
        result = ""
        while found := _TOKEN.search(text, start):
            result, start = result + text[start : found.start()], found.end()
            if found[0] == "}" and nested:
                return result, start
            if not found[0].startswith("${"):
                result += found[0][0]
                continue
            if nested > _DEEPEST:
                raise UnknownVariableError(found[0])
            argument, start = expand(start, nested + 1)
            value = _applied(found[2], value_of(found[1]).replace("\n", ""), argument) if found[1] else None
            if value is None:
                raise UnknownVariableError(text[found.start() : start])
            result += value
        if nested:
            raise UnknownVariableError("${ without its }")
        return result + text[start:], len(text)

    return expand(0, 0)[0]


def _applied(operator: str, value: str, argument: str) -> str | None:
    """Returns what an operator makes of a value, or None for those that are not worked out here."""
    if operator.lstrip(":") in ("-", "=", "?", "+"):  # Flux takes them all for a default
        return value or argument
    if operator in ("/", "//") and "/" in argument and "\\" not in argument:
        old, _, new = argument.partition("/")
        return value.replace(old, new, 1 if operator == "/" else -1)
    if operator == ":" and (span := re.fullmatch(r"(\d{1,9})(?::(\d{1,9}))?", argument)) and value.isascii():
        return value[int(span[1]) :][: int(span[2]) if span[2] else None]
    cases = {
        "": value,
        ",": value[:1].lower() + value[1:],
        ",,": value.lower(),
        "^": value[:1].upper() + value[1:],
        "^^": value.upper(),
    }
    return None if argument else cases.get(operator)


def with_names(data: Object, post_build: Any, read: Sources = _unreadable) -> Object:
    """Returns the object with the variables in its name and namespace substituted, if all are known."""
    names = {key: text for key in ("name", "namespace") if "$" in (text := str(data["metadata"].get(key)))}
    if not names or not is_substituted(data, post_build):
        return data
    try:
        known = {key: substitute(text, post_build, read) for key, text in names.items()}
    except UnknownVariableError:
        return data
    return {**data, "metadata": {**data["metadata"], **known}} if all(known.values()) else data
