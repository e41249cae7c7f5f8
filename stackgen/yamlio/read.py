"""The reader that builds trees with positions from the parser's events."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from enum import Enum
from typing import Any

from ruamel.yaml import events

from stackgen.base import limits
from stackgen.base.errors import InputError, LimitError, Mark, Problem, Problems
from stackgen.base.tree import UNSET, Append, Map, NumberKey, Seq, Template, TemplateKey, is_dynamic, sequence
from stackgen.yamlio.events import parse_events
from stackgen.yamlio.scalars import OLD_BOOLEANS, resolve_plain
from stackgen.yamlio.tally import Tally, too_deep, too_many_values

_MOST_PROBLEMS = 1000  # in one file, whose rest is then left unread
_CORE = "tag:yaml.org,2002:"
_DOCUMENT_START = re.compile(r"^(?=---(?:\s|$))", re.M)


class Dialect(Enum):
    INPUT = "stackgen's own files: kustomize's scalars, expressions, `!unset` and `!append`"
    VALUES = "values files: the same with Helm's scalars"
    MANIFEST = "Kubernetes objects: kustomize's scalars and nothing else"


class Bare(str):
    """Text that was not quoted, where that matters later: `on`, or a template's slot."""


@dataclass
class Document:
    """One YAML document. If it could not be parsed, `broken` has its text."""

    data: Any
    mark: Mark
    problems: list[Problem] = field(default_factory=list)
    broken: str | None = None


def read_documents(text: str, file: str, dialect: Dialect) -> list[Document]:
    """Returns every document that holds something. One that is broken doesn't hide the others."""
    try:
        return _Builder(file, dialect, 1, Tally(length=len(text))).read(text)
    except LimitError as error:
        return [Document(None, Mark(file), error.problems, text)]
    except InputError:
        pass
    documents, line, tally, broken = list[Document](), 1, Tally(length=len(text)), 0
    for part in _DOCUMENT_START.split(text, limits.FILE_DOCUMENTS):
        builder = _Builder(file, dialect, line, tally)
        try:
            documents += builder.read(part)
        except InputError as error:
            broken += 1
            if isinstance(error, LimitError) or broken == _MOST_PROBLEMS:  # and nobody knows what follows
                found = [problem for document in documents for problem in document.problems]
                return [Document(None, Mark(file), found + error.problems, text)]
            documents.append(Document(None, Mark(file, line), error.problems, part))
        tally = builder.tally
        line += part.count("\n")
    return documents


def read_all(text: str, file: str, dialect: Dialect = Dialect.MANIFEST) -> list[Any]:
    """Returns the data of every document, or raises an InputError with the problems of all."""
    documents = read_documents(text, file, dialect)
    Problems(problem for document in documents for problem in document.problems).raise_errors()
    return [document.data for document in documents]


def read_map(text: str, file: str, dialect: Dialect) -> Map:
    """Reads a file that holds one mapping. An empty file gives an empty Map."""
    documents = read_all(text, file, dialect)
    if len(documents) > 1:
        mark = getattr(documents[1], "mark", Mark(file))
        raise InputError("this file takes one YAML document", mark, "remove the '---' and join the two")
    if not documents:
        empty = Map()
        empty.mark = Mark(file)
        return empty
    if not isinstance(documents[0], Map):
        raise InputError("this file must hold a map", Mark(file), "write 'key: value' lines")
    return documents[0]


class _Builder:
    def __init__(self, file: str, dialect: Dialect, first_line: int, before: Tally) -> None:
        self.file = file
        self.first_line = first_line
        self.helm = dialect is Dialect.VALUES
        self.literal = dialect is Dialect.MANIFEST
        self.before = self.tally = before

    def read(self, text: str) -> list[Document]:
        return parse_events(text, self.file, self.first_line, self.documents)

    def documents(self, stream: Iterator[Any]) -> list[Document]:
        found = []
        self.tally = replace(self.before)
        self.characters = self.deepest = 0
        self.next = stream.__next__
        for event in stream:
            if type(event) is events.DocumentStartEvent:
                self.anchors: dict[str, tuple[Any, int, int, int]] = {}
                self.problems = Problems()
                first = self.next()
                self.tally.add_document(self.mark(first))
                data = self.node(first, self.mark(first), 0)
                if data is not None or self.problems:
                    found.append(Document(data, self.mark(first), self.problems))
        return found

    def report(self, message: str, mark: Mark, hint: str) -> None:
        self.problems.error(message, mark, hint)
        if len(self.problems) >= _MOST_PROBLEMS:
            raise InputError.of(self.problems)

    def mark(self, event: Any) -> Mark:
        start = event.start_mark
        return tuple.__new__(Mark, (self.file, start.line + self.first_line, start.column + 1))

    def node(self, event: Any, mark: Mark, depth: int) -> Any:
        kind = type(event)
        if kind is events.AliasEvent:
            return self.alias(event.anchor, mark, depth)
        tally = self.tally
        nodes, characters, outer_deepest = tally.written + tally.aliased, self.characters, self.deepest
        tally.written += 1
        if tally.written > limits.FILE_VALUES:
            raise too_many_values(mark)
        self.deepest = depth
        if kind is events.ScalarEvent:
            value = self.scalar(event, mark)
        elif depth >= limits.NESTING:
            raise too_deep(mark)
        elif kind is events.MappingStartEvent:
            value = self.mapping(mark, depth + 1)
        else:
            value = self.sequence(mark, depth + 1)
        if event.ctag is not None:
            value = self.tagged(event, value, mark)
        if event.anchor:
            nodes, characters = tally.written + tally.aliased - nodes, self.characters - characters
            self.anchors[event.anchor] = value, nodes, characters, self.deepest - depth
        if outer_deepest > self.deepest:
            self.deepest = outer_deepest
        return value

    def alias(self, anchor: str, mark: Mark, depth: int) -> Any:
        if anchor not in self.anchors:
            raise InputError(
                f"no anchor '&{anchor}' ends before this alias", mark, "quote text that starts with *"
            )
        value, nodes, characters, height = self.anchors[anchor]
        self.characters += characters
        self.deepest = max(self.deepest, depth + height)
        if self.deepest > limits.NESTING:
            raise too_deep(mark)
        self.tally.add_alias(nodes, characters, mark)
        return value

    def scalar(self, event: Any, mark: Mark) -> Any:
        text: str = event.value
        self.characters += len(text)
        if "${{" in text and not self.literal:
            return Template(text, mark, event.style == "|")
        if event.style:
            return text
        self.check_spaces(text, mark)
        if text in OLD_BOOLEANS:
            return OLD_BOOLEANS[text] if self.helm else Bare(text)
        if text.startswith("\ue000"):
            return Bare(text)
        return resolve_plain(text)

    def check_spaces(self, text: str, mark: Mark) -> None:
        """Reports a no-break space that stands where YAML needs a space.

        Text copied from a web page has them, and YAML takes them for letters.
        """
        if "\xa0" in text and (text.strip("\xa0") != text or ":\xa0" in text or text.endswith(":")):
            self.report(
                "a no-break space (U+00A0) where YAML needs a space", mark, "type it again, or quote it"
            )

    def tagged(self, event: Any, value: Any, mark: Mark) -> Any:
        tag = str(event.tag).rstrip(",")
        text = getattr(event, "value", None)
        if tag in ("!", _CORE + "str", _CORE + "timestamp") and text is not None:
            return value if isinstance(value, Template) else text
        if tag in (_CORE + "int", _CORE + "float", _CORE + "bool", _CORE + "null") and text is not None:
            return OLD_BOOLEANS.get(text, resolve_plain(text))
        if tag in ("!", _CORE + "map", _CORE + "seq", _CORE + "merge") or self.literal:
            return value
        if tag == "!unset":
            if value is not None:
                self.report("!unset takes no value", mark, "write 'key: !unset'")
            return UNSET
        if tag == "!append":
            if isinstance(value, Seq | Template):
                return Append(value, mark)
            self.report("!append takes a list", mark, "write 'key: !append [item]'")
        else:
            hint = "the tags are !unset and !append; quote text that starts with !"
            self.report(f"unknown tag '{tag.replace(_CORE, '!!')}'", mark, hint)
        return value

    def sequence(self, start: Mark, depth: int) -> Seq:
        self.tally.add_collection(start)
        items, places = [], list[Mark | None]()
        while type(event := self.next()) is not events.SequenceEndEvent:
            mark = self.mark(event)
            item = self.node(event, mark, depth)
            if item is UNSET or isinstance(item, Append):
                self.report("!unset and !append apply to keys, not list items", mark, "restate the list")
                continue
            items.append(item)
            places.append(mark)
        return sequence(items, places, start)

    def mapping(self, start: Mark, depth: int) -> Map:
        self.tally.add_collection(start)
        result = Map()
        result.mark = start
        result.places = places = dict[str, tuple[Mark, Mark]]()
        merged: list[Any] = []
        spellings, bare = {}, []
        while type(event := self.next()) is not events.MappingEndEvent:
            key_mark = self.mark(event)
            key = self.key(event, key_mark, depth)
            is_merge = key == "<<" and not getattr(event, "style", None)
            event = self.next()
            mark = self.mark(event)
            value = self.node(event, mark, depth)
            if is_merge:
                merged += [(item, mark) for item in (value if isinstance(value, Seq) else [value])]
            elif key in places:
                hint = f"it is first set on line {places[key][0].line}; keep one"
                self.report(f"duplicate key '{key}'", key_mark, hint)
            else:
                result[key] = value
                places[key] = key_mark, mark
                if is_dynamic(value) or type(key) is TemplateKey:
                    result.dynamic = True
                elif type(value) is bool and getattr(event, "value", "true") not in ("true", "false"):
                    spellings[key] = event.value
                elif value is None and getattr(event, "value", None) == "":
                    bare.append(key)
        for source, mark in merged:
            if not isinstance(source, Map):
                self.report("'<<' merges a map or a list of maps", mark, "write '<<: *anchor'")
                continue
            spellings |= {k: v for k, v in source.spellings.items() if k not in result}
            for key in [key for key in source if key not in result]:
                result[key] = source[key]
                places[key] = source.places[key]
            result.dynamic |= source.dynamic
        if bare:
            result.bare_keys = tuple(bare)
        if spellings:
            result.spellings = spellings
        return result

    def key(self, event: Any, mark: Mark, depth: int) -> str:
        if type(event) is events.ScalarEvent and not event.anchor:
            text: str = event.value
            self.characters += len(text)
            if not event.style:
                self.check_spaces(text, mark)
                if self.literal and text[:1].isdigit() and isinstance(resolve_plain(text), int | float):
                    return NumberKey(text)
            return TemplateKey(text) if "${{" in text and not self.literal else text
        value = self.node(event, mark, depth)
        if isinstance(value, Map | Seq):
            hint = "quote a value that starts with '{{'; stackgen's expressions are written ${{ … }}"
            raise InputError("a key must be text, not a map or a list", mark, hint)
        return str(getattr(event, "value", getattr(value, "text", value)))
