"""Digests that are equal only if two things render alike."""

from __future__ import annotations

import hashlib
from typing import Any

from stackgen.base.tree import UNSET, Append, Map, Template, TemplateKey
from stackgen.model.files import FileTree


def of_text(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()


def of_files(files: FileTree) -> str:
    digest = hashlib.sha256()
    for path in sorted(files):
        digest.update(b"%b\0%d\0%b" % (path.encode(errors="backslashreplace"), len(files[path]), files[path]))
    return digest.hexdigest()


def of_document(document: Map) -> str:
    """Lines don't count. Files do, since a path starts at the file that names it."""
    return of_text(repr((sorted(files_of(document)), _shape(document))))


def files_of(document: Map) -> set[str]:
    return {place[0].file for key in document if (place := document.place(key))}


def _shape(node: Any) -> Any:
    if isinstance(node, dict):
        entries = [(key, type(key) is TemplateKey, _shape(value)) for key, value in node.items()]
        return "map", entries, getattr(node, "spellings", None)
    if isinstance(node, list):
        return [_shape(item) for item in node]
    if isinstance(node, Template):
        return "expression", node.text
    if isinstance(node, Append):
        return "append", _shape(node.items)
    if node is UNSET:
        return ("unset",)
    return node if type(node) is str else (type(node).__name__, str(node))
