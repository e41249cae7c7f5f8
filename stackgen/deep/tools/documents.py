"""A program's output as objects."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from stackgen.base.errors import InputError
from stackgen.base.tree import dig
from stackgen.model.plan import Object
from stackgen.yamlio.read import Dialect, read_documents

_SEPARATOR = re.compile(r"^---[ \t]*(?:#.*)?\r?$\n?", re.M)
_SOURCE = re.compile(r"# Source: (.*)")


class Document(NamedTuple):
    text: str
    objects: list[Object]
    source: str  # the chart's file, if Helm made it
    flaws: Sequence[str] = ()  # that Helm overlooks, such as a duplicate key


class Documents:
    """Parses each distinct document once: most, and the big CRDs above all, are alike on every cluster."""

    def __init__(self) -> None:
        self._known: dict[tuple[str, str], Document] = {}

    def read(self, output: bytes) -> list[Document]:
        found, source = [], ""
        for text in _SEPARATOR.split(output.decode(errors="replace")):
            source = named[1] if (named := _SOURCE.match(text)) else source
            if (text, source) not in self._known:
                self._known[text, source] = _parse(text, source)
            found.append(self._known[text, source])
        return [document for document in found if document.objects]

    def load(self, dumped: bytes) -> list[Document]:
        """Reads documents back from what `dump` wrote."""
        found = []
        for text, source, objects, flaws in json.loads(dumped):
            if (text, source) not in self._known:
                self._known[text, source] = Document(text, json.loads(objects), source, flaws)
            found.append(self._known[text, source])
        return found


def dump(documents: list[Document]) -> bytes:
    """Writes documents for the cache, as JSON, which is read many times faster than YAML."""
    return json.dumps(
        [(each.text, each.source, json.dumps(each.objects), each.flaws) for each in documents]
    ).encode()


def objects_in(documents: Iterable[Document]) -> list[Object]:
    return [data for document in documents for data in document.objects]


def _parse(text: str, source: str) -> Document:
    objects, flaws = list[Object](), list[str]()
    for document in read_documents(text, source, Dialect.MANIFEST):
        if document.broken:
            raise InputError(f"{source or 'the output'} holds {document.problems[0].message}")
        objects += _objects(json.loads(json.dumps(document.data)), source)  # plain data is far smaller
        flaws += [f"a {x.message}" for x in document.problems if x.message.startswith("duplicate key")]
    return Document(text, objects, source, flaws)


def _objects(data: Any, source: str) -> Iterator[Object]:
    if str(dig(data, "kind")).endswith("List") and "items" in data and isinstance(data["items"] or [], list):
        for item in data["items"] or ():
            yield from _objects(item, source)
    elif data:
        named = dig(data, "metadata", "name") or dig(data, "metadata", "generateName")
        if not named or not all(isinstance(dig(data, key), str) for key in ("apiVersion", "kind")):
            raise InputError(f"{source or 'the output'} holds an object with no apiVersion, kind or name")
        data["metadata"].setdefault("name", "")
        yield data
