"""The part of Flux's `postBuild` substitution that can be known without a cluster."""

from __future__ import annotations

import re
from typing import Any

from stackgen.base.tree import as_text, dig
from stackgen.model.plan import Object

_SWITCH = "kustomize.toolkit.fluxcd.io/substitute"
_REFERENCE = re.compile(r"\$\$|\$\{(?:(\w+)(?:(:?[=-])([^${}]*))?\})?")


class UnknownVariableError(Exception):
    """A variable whose value only the cluster knows. The error's text is the reference to it."""


def is_substituted(data: Object, post_build: Any) -> bool:
    """Tells whether Flux substitutes variables in this object."""
    if any(dig(data, "metadata", key, _SWITCH) == "disabled" for key in ("labels", "annotations")):
        return False
    given = dig(post_build, "substitute") or dig(post_build, "substituteFrom")
    return bool(given) or dig(post_build, "substituteStrategy") == "Always"


def substitute(text: str, post_build: Object) -> str:
    """Replaces the `${…}` in a text as Flux would, or raises UnknownVariableError.

    Inline variables beat `substituteFrom`, but a default counts only where there is no such list.
    """
    inline = post_build.get("substitute") or {}

    def value(found: re.Match[str]) -> str:
        name, operator, default = found.groups()
        if found[0] == "$$":
            return "$"
        if name in inline:
            return as_text(inline[name]).replace("\n", "") or default or ""
        if operator and not post_build.get("substituteFrom"):
            return default
        raise UnknownVariableError(found[0] if name else text[found.start() :].partition("}")[0] + "}")

    return _REFERENCE.sub(value, text)


def with_names(data: Object, post_build: Any) -> Object:
    """Returns the object with the variables in its name and namespace substituted, if all are known."""
    names = {key: text for key in ("name", "namespace") if "$" in (text := str(data["metadata"].get(key)))}
    if not names or not is_substituted(data, post_build):
        return data
    try:
        known = {key: substitute(text, post_build) for key, text in names.items()}
    except UnknownVariableError:
        return data
    return {**data, "metadata": {**data["metadata"], **known}}
