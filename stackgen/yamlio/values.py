"""Helm values: reading a file of them, and the scalars that may not mean what they say."""

from __future__ import annotations

import re
from typing import Any

from stackgen.base.errors import InputError, Mark, Problems
from stackgen.base.tree import Map, SpeltFloat, SpeltInt, dig, dotted, locate, walk
from stackgen.model.files import Files
from stackgen.yamlio.emit import emit_value
from stackgen.yamlio.read import Bare, Dialect, read_all
from stackgen.yamlio.scalars import OLD_BOOLEANS
from stackgen.yamlio.text import decode

_NAMES_A_VERSION = re.compile("(?:tag|version|revision|commit|sha|ref|release)s?$", re.I)


def read_values(files: Files, path: str, mark: Mark | None) -> list[Map]:
    """Returns the documents of a values file, which Helm merges in order."""
    try:
        return values_documents(read_all(decode(files.read(path), path), path, Dialect.VALUES), path)
    except InputError as error:
        raise error.at(mark) from None


def values_documents(documents: list[Any], path: str) -> list[Map]:
    """Returns the documents of a values file after checking that each is a map and is not encrypted."""
    for document in documents:
        if not isinstance(document, Map):
            raise InputError("a values file must hold a map", Mark(path), "write 'key: value' lines")
        if dig(document, "sops", "mac"):
            hint = "put an encrypted Secret in `manifests`, and name it in `valuesFrom`"
            raise InputError("Flux can't decrypt values files", locate(document, "sops"), hint)
    return documents


def spelling_warning(key: object, value: Any) -> tuple[str, str] | None:
    """Returns a warning and its hint if a version was likely meant, but is read as another number."""
    if isinstance(value, SpeltInt | SpeltFloat) and _NAMES_A_VERSION.search(str(key)):
        read = emit_value(value).strip().removesuffix(".0")
        if read != value.spelling:
            return (
                f"{key}: {value.spelling} is read as the number {read}",
                f'write "{value.spelling}" to keep it',
            )
    return None


def warn_of_scalars(values: Any, problems: Problems, addon: str) -> None:
    """Warns of unquoted values that may not mean what they say, such as `on` or `tag: 1.10`."""
    for path, value in walk(values):
        if isinstance(value, Bare) and value in OLD_BOOLEANS:
            meant = str(OLD_BOOLEANS[value]).lower()
            message = f"{dotted(path)}: {value} is text here, but Helm would read it as {meant}"
            problems.warn(message, locate(values, *path), f'write {meant} or "{value}"', addon)
        elif path and (warning := spelling_warning(path[-1], value)):
            problems.warn(warning[0], locate(values, *path), warning[1], addon)
