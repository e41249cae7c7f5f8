"""These checks refuse a stored file whose format is from a newer stackgen, before the rest is read."""

from __future__ import annotations

import re
from collections.abc import Iterable

from stackgen.base.errors import InputError, Mark, Problem
from stackgen.model.inputs.documents import API_VERSION

_UPGRADE = "upgrade stackgen"


def refuse_newer(version: object, mark: Mark | None) -> None:
    if version != API_VERSION and re.fullmatch(r"stackgen/v\d\w*", str(version)):
        raise InputError(f"this file has the format {version}, from a newer stackgen", mark, _UPGRADE)


def check_format(text: str, file: str) -> bool:
    """Return whether the text has a stackgen `apiVersion`, and raise InputError if that is a newer one.

    The text is searched and not parsed, since a newer format may not parse here.
    """
    found = re.search(r"""apiVersion["']?\s*:\s*["']?(stackgen/v\d\w*)""", text)
    if found:
        refuse_newer(found[1], Mark(file, text.count("\n", 0, found.start()) + 1))
    return bool(found)


def raise_newer(problems: Iterable[Problem]) -> None:
    """Raises the problems that are a newer format's, for a command that would work round any other."""
    if newer := [problem for problem in problems if problem.hint == _UPGRADE]:
        raise InputError.of(dict.fromkeys(newer))
