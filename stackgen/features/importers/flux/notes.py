"""The comments and the spelling of old YAML, carried on the keys of the data that kustomize built from it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

from stackgen.base.errors import InputError, Mark
from stackgen.base.tree import Map, Seq, dig, same, walk
from stackgen.yamlio.read import Bare, read_all
from stackgen.yamlio.text import decode

MARKER = re.compile(r'#\s*(\{\s*"\$imagepolicy"[^}\n]*\})')
"""A comment at which Flux's image automation edits a value."""

_SEPARATOR = re.compile(r"^---[ \t]*(?:#.*)?\n", re.M)
_BEFORE_COMMENT = re.compile(r"""(?:"(?:[^"\\]|\\.)*"|'[^']*'|[^#]|(?<=\S)#)*+""")


class Document(NamedTuple):
    text: str
    data: Any

    @property
    def heading(self) -> list[str]:
        """The comments above its first key, without those that name a schema for editors."""
        lines = re.match(r"(?:[ \t]*(?:#.*)?\n)*", self.text)[0].split("\n")  # type: ignore[index]
        return [line.strip() for line in lines if line.strip() and "yaml-language-server" not in line]


@lru_cache(maxsize=4096)
def documents(content: bytes) -> list[Document]:
    """Returns the text and the data of each document in a file, or none if it is not YAML."""
    with suppress(InputError):
        parts = (text.removesuffix("\n") + "\n" for text in _SEPARATOR.split(decode(content, "")))
        found, above = [], ""
        for text in parts:  # comments above a `---` go with the document below
            held = [Document(above + text, data) for data in read_all(above + text, "")]
            above = "" if held else (above + text).lstrip("\n")
            found += held
        return found
    return []


@dataclass
class Note:
    """What was written at one key or list item."""

    before: list[str] = field(default_factory=list)  # comment lines
    after: str = ""  # the comment on its line
    below: list[str] = field(default_factory=list)  # comment lines after its last entry
    lines: list[str] = field(default_factory=list)  # all of its text, from the key on
    original: bool = False  # the value is that of the object's own file, and not of a patch

    @cached_property
    def data(self) -> Any:
        """What `lines` mean on their own, or None if that depends on their place or on who reads them."""
        with suppress(InputError, ValueError):
            (data,) = read_all("\n".join(self.lines) + "\n", "")
            return None if any(isinstance(node, Bare) for _, node in walk(data)) else data
        return None


class Noted(str):
    """A key with its note."""

    note: Note

    def __deepcopy__(self, memo: object) -> Noted:
        return self


class NotedList(list[Any]):
    notes: list[Note]


def noted(key: str, note: Note | None) -> str:
    if not note:
        return key
    result = Noted(key)
    result.note = note
    return result


def note_of(key: object) -> Note | None:
    return getattr(key, "note", None)


def key_in(data: Any, key: str) -> str:
    """Returns a key as the map holds it, which may be with a note."""
    return next((each for each in (data if isinstance(data, dict) else ()) if each == key), key)


def markers(data: Any) -> list[str]:
    """Returns the image automation markers in the notes of some data."""
    notes: list[Note | None] = []
    for path, node in walk(data):
        notes += [note_of(path[-1]) if path else None, *getattr(node, "notes", ())]
    return [found for note in notes if note for found in MARKER.findall(note.after)]


class _Place(NamedTuple):
    lines: list[str]
    node: Any
    original: bool
    note: Note


def with_notes(data: Any, sources: list[Document]) -> Any:
    """Returns the data with its keys in their old order, and with the notes of the `sources`.

    The first source is the object's own document, and the others are patches.
    """
    places = [_Place(each.text.split("\n"), each.data, not i, Note()) for i, each in enumerate(sources)]
    return _annotated(data, places)


def _annotated(data: Any, places: list[_Place]) -> Any:
    if isinstance(data, dict):
        own = {key: key for key in data}
        maps = [each for each in places if isinstance(each.node, Map)]
        result = {}
        for key in dict.fromkeys([*(str(k) for each in maps for k in each.node if k in own), *data]):
            inner = [_below(each, key, each.node.places[key][0]) for each in maps if key in each.node]
            result[noted(key, _note(data[key], inner)) if inner else own[key]] = _annotated(data[key], inner)
        return result
    if isinstance(data, list) and (lists := [each for each in places if isinstance(each.node, Seq)]):
        items = NotedList()
        items.notes = []
        for index, item in enumerate(data):
            inner = [found for each in lists for found in _item(each, item, index, len(data))]
            items.append(_annotated(item, inner))
            items.notes.append(replace(_note(item, inner), lines=[]) if inner else Note())
        return items
    return data


def _item(place: _Place, item: Any, index: int, length: int) -> Iterator[_Place]:
    """Yields the item of an old list that is equal to `item`, has its name, or else has its position."""
    numbers, name = range(len(place.node)), dig(item, "name")
    found = [i for i in numbers if place.node[i] == item or (name and dig(place.node[i], "name") == name)]
    if not found and not name and length == len(place.node):
        found = [index]
    for number in [index] if index in found else found[:1]:
        yield _below(place, number, place.node.places[number])


def _note(value: Any, places: list[_Place]) -> Note:
    equal = [each for each in places if same(each.node, value)]
    last = (equal or places)[-1]
    notes = [each.note for each in places]
    after = last.note.after if equal else MARKER.sub("", last.note.after)
    return Note(
        before=[*dict.fromkeys(line for note in notes for line in note.before)]
        if sum(bool(note.before) for note in notes) > 1
        else [line for note in notes for line in note.before],
        after=after or next((x.after for x in notes if x.after and not MARKER.search(x.after)), ""),
        below=last.note.below,
        lines=last.note.lines if equal else [],
        original=bool(equal) and last.original,
    )


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip(" "))


def _is_comment(line: str) -> bool:
    return line.lstrip().startswith("#")


def _below(place: _Place, step: str | int, mark: Mark) -> _Place:
    """Returns the place of a key's value or of an item, with what was written there."""
    lines, node, note = place.lines, place.node[step], Note()
    if mark.line > len(lines):  # YAML knows more line breaks than `\n`
        return _Place(lines, node, place.original, note)
    row, column = mark.line - 1, mark.column - 1
    line, lead = lines[row], lines[row][: mark.column - 1]
    is_item = isinstance(step, int)
    if not lead.strip(" -"):
        if not (is_item and isinstance(node, dict | list) and line[column : column + 1] not in "[{"):
            note.after = line[_BEFORE_COMMENT.match(line).end() :].strip()  # type: ignore[union-attr]
        if is_item or not lead.strip():
            note.before = _comments_above(lines, row, _indent(line))
        if not is_item:
            note.lines = _entry(lines, row, column)
            note.below = _comments_below(note.lines) if isinstance(node, dict | list) else []
    return _Place(lines, node, place.original, note)


def _comments_above(lines: list[str], row: int, indent: int) -> list[str]:
    start = row
    while start and (not (x := lines[start - 1]).strip() or (_is_comment(x) and _indent(x) <= indent)):
        start -= 1
    return [line.strip() for line in lines[start:row] if line.strip()]


def _comments_below(entry: list[str]) -> list[str]:
    inner = next((_indent(line) for line in entry[1:] if line and not _is_comment(line)), 0)
    return _comments_above(entry, len(entry), inner)


def _entry(lines: list[str], row: int, column: int) -> list[str]:
    """Returns the lines of a key and its value, moved to the left margin."""
    end = row + 1
    for number in range(end, len(lines)):
        line = lines[number]
        if not line.strip() or (_is_comment(line) and _indent(line) <= column):
            continue
        if _indent(line) < column or (_indent(line) == column and not re.match(r" *-(?: |$)", line)):
            break
        end = number + 1
    rest = (
        f"  {x.strip()}" if _is_comment(x) and _indent(x) <= column else x[column:]
        for x in lines[row + 1 : end]
    )
    return [lines[row][column:], *rest]
