"""Digests that are equal only if two things render alike."""

from __future__ import annotations

import hashlib
import os
import sys
from collections.abc import Mapping
from importlib import metadata
from itertools import chain
from typing import Any

import stackgen
from stackgen.base.tree import UNSET, Append, Map, Template, TemplateKey
from stackgen.model.digest import digest_of
from stackgen.model.files import FileTree

_LIBRARIES = ("jinja2", "jsonschema-rs", "pathspec", "pydantic", "ruamel.yaml", "ruamel.yaml.clib")


def of_text(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()


def of_files(digests: Mapping[str, str]) -> str:
    """Combines the digests of some files, by path."""
    return of_text("\0".join(chain.from_iterable(sorted(digests.items()))))


def of_program() -> str:
    """Covers stackgen's files, Python and the libraries that shape the output, wherever they are."""
    package, files = os.path.dirname(stackgen.__file__), FileTree()
    for folder, inner, names in os.walk(package):
        inner[:] = (name for name in inner if name != "__pycache__")
        for path in (f"{folder}/{name}" for name in names):
            with open(path, "rb", buffering=0) as file:
                files[path.removeprefix(package)] = file.readall()
    return of_text(repr((digest_of("", files), sys.version, [*map(metadata.version, _LIBRARIES)])))


def of_document(document: Map) -> str:
    """Lines don't count. Files do, since a path starts at the file that names it."""
    return of_text(repr((sorted(files_of(document)), shape(document))))


def files_of(document: Map) -> set[str]:
    return {place[0].file for key in document if (place := document.place(key))}


def shape(node: Any) -> Any:
    """Returns a tree as data whose `repr` has all that counts of it."""
    if isinstance(node, dict):
        entries = [(key, type(key) is TemplateKey, shape(value)) for key, value in node.items()]
        return "map", entries, getattr(node, "spellings", None)
    if isinstance(node, list):
        return [shape(item) for item in node]
    if isinstance(node, Template):
        return "expression", node.text
    if isinstance(node, Append):
        return "append", shape(node.items)
    if node is UNSET:
        return ("unset",)
    return node if type(node) is str else (type(node).__name__, str(node))
