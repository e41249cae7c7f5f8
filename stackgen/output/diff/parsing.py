"""Parse rendered YAML for a comparison, and only once where clusters or sides have the same lines."""

from __future__ import annotations

import re
from collections import OrderedDict
from typing import Any

from stackgen.base.errors import InputError
from stackgen.yamlio.read import read_all
from stackgen.yamlio.text import decode

_SMALL = 500  # bytes, which are not worth splitting
_MOST_KEPT = 12 * 1024 * 1024  # bytes of text; its data takes some five times that
_FIRST_ENTRY = re.compile(rb'( *)(?:(- )|[A-Za-z"])')
_ONE_KEY = re.compile(rb'( *)([A-Za-z][\w./-]*):\n(?=\1 +(?:- |[A-Za-z"]))')


class Parser:
    """Parses each text anew, and whole."""

    def objects(self, content: bytes) -> list[Any] | None:
        """Returns the maps among a text's documents, or None if it is not YAML."""
        documents = self._documents(content)
        return None if documents is None else [data for data in documents if isinstance(data, dict)]

    def own_objects(self, content: bytes) -> list[Any] | None:
        """Is like `objects`, for one document that stackgen wrote."""
        return self.objects(content)

    def _documents(self, content: bytes) -> list[Any] | None:
        try:
            return [*map(_plain, read_all(decode(content, "") + "\n", ""))]
        except InputError:
            return None


class SharingParser(Parser):
    """Gives the same objects for the same recent lines, so a comparison can skip them by identity."""

    def __init__(self) -> None:
        self._recent: OrderedDict[bytes, list[Any] | None] = OrderedDict()
        self._kept = 0

    def own_objects(self, content: bytes) -> list[Any] | None:
        data = None if b"\n---" in content or b"\n..." in content else self._in_pieces(content)
        return [data] if isinstance(data, dict) else self.objects(content)

    def _in_pieces(self, text: bytes) -> Any:
        """Parses a block of YAML entry by entry. The result is None unless each entry stands by itself."""
        if len(text) > _SMALL and (first := _FIRST_ENTRY.match(text)):
            entries = re.split(rb"\n(?=%b%b)" % (first[1], first[2] or b'[A-Za-z"]'), text)
            if len(entries) > 1:
                return _joined([*map(self._in_pieces, entries)])
            if key := _ONE_KEY.match(text):
                value = self._in_pieces(text[key.end() :])
                return {key[2].decode(): value} if isinstance(value, dict | list) else None
        documents = self._documents(text)
        return documents[0] if documents and len(documents) == 1 else None

    def _documents(self, content: bytes) -> list[Any] | None:
        if content in self._recent:
            self._recent.move_to_end(content)
            return self._recent[content]
        documents = self._recent[content] = super()._documents(content)
        self._kept += len(content)
        while self._kept > _MOST_KEPT:
            self._kept -= len(self._recent.popitem(last=False)[0])
        return documents


def _joined(parts: list[Any]) -> Any:
    """Joins lists, or maps that have no key in common. For anything else the result is None."""
    if all(type(part) is list for part in parts):
        return [item for part in parts for item in part]
    if not all(type(part) is dict for part in parts):
        return None
    whole = {key: value for part in parts for key, value in part.items()}
    return whole if len(whole) == sum(map(len, parts)) else None


def _plain(node: Any) -> Any:
    """Copies a tree without its positions, which take most of its memory."""
    if isinstance(node, dict):
        return {key: _plain(value) for key, value in node.items()}
    return [*map(_plain, node)] if isinstance(node, list) else node
