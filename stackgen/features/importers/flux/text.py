"""YAML for people to keep: in the order given, with tags, and short maps and lists on one line."""

from __future__ import annotations

import re
from dataclasses import dataclass
from itertools import repeat, takewhile
from typing import Any

from stackgen.base.tree import UNSET, same
from stackgen.features.importers.flux.notes import MARKER, Note, markers, note_of
from stackgen.yamlio.emit import emit, emit_value

_WIDTH = 100
_OPENING = "\0"  # of an expression; no YAML holds this character
_VERSION_OR_SIZE = re.compile(r"[0-9]+(?:\.[0-9]+){2}[\w.+-]*|[0-9]+[KMGT]i", re.A)
_ENDS_A_FLOW_SCALAR = re.compile(r"[:,\[\]{}]")


@dataclass(frozen=True)
class Appended:
    """A list that is written with `!append`."""

    items: list[Any]


class Brief(dict[str, Any]):
    """A map that may go on one line, as may those inside it."""


class Expression(str):
    """An expression of stackgen's, without its braces."""


def as_input(data: dict[str, Any]) -> str:
    """Writes YAML for one of stackgen's inputs, escaping `${{` so that it is not taken for an expression."""
    return as_manifest(data).replace("${{", "$${{").replace(_OPENING, "${{")


def as_manifest(data: dict[str, Any] | list[Any]) -> str:
    """Writes YAML in the order given, and leaves `${{` as it is.

    Keys with notes keep their comments, and their whole text where the value is still the one written.
    """
    return "".join(f"{line}\n" for line in _lines(data, False))


def _lines(node: Any, brief: bool) -> list[str]:
    lines = []
    if isinstance(node, dict):
        for key, value in node.items():
            note = note_of(key) or Note()
            lines += note.before
            if _says(note, key, value):
                lines += note.lines
                continue
            first, *rest = _after(value, brief or isinstance(value, Brief))
            lines += [f"{_key(key)}:{first}{note.after and ' '}{note.after}", *rest]
            lines += [f"  {line}" for line in note.below if not first]
        return lines
    for item, note in zip(node, getattr(node, "notes", repeat(Note())), strict=False):
        first, *rest = _after(item, brief)
        if first:
            lines += [*note.before, f"-{first}{note.after and ' '}{note.after}", *rest]
            continue
        comments = len(list(takewhile(lambda line: line.startswith("  #"), rest)))
        above, rest = [line[2:] for line in rest[:comments]], rest[comments:]
        lines += [*note.before, *above, f"- {rest[0][2:]}", *rest[1:]]
    return lines


def _says(note: Note, key: str, value: Any) -> bool:
    """Tells whether a note's old text still says this key and value, with the same markers."""
    if not note.lines or not same(note.data, {key: value}):
        return False
    return set(MARKER.findall("\n".join(note.lines))) == set(markers({key: value}))


def _after(value: Any, brief: bool) -> list[str]:
    """Returns what follows a colon or a dash on its line, and then the lines below."""
    if isinstance(value, Appended):
        first, *rest = _after(value.items, brief)
        return [f" !append{first}", *rest]
    if value is UNSET:
        return [" !unset"]
    if not value or not isinstance(value, dict | list):
        return f" {_scalar(value)}".split("\n")
    if (brief or isinstance(value, Names)) and (line := _flow(value)) and len(line) < _WIDTH - 30:
        return [f" {line}"]
    return ["", *(f"  {line}" if line else "" for line in _lines(value, brief))]


class Names(list[str]):
    """A list that may go on one line."""


def _flow(value: Any) -> str | None:
    if value is UNSET or isinstance(value, Appended):
        return None  # a tag with no value reads badly there, and parsers disagree about it
    notes = [*map(note_of, value)] if isinstance(value, dict) else getattr(value, "notes", ())
    if isinstance(value, Expression) or any(note and (note.before or note.after) for note in notes):
        return None
    if isinstance(value, dict):
        items = [(_flow(key), _flow(item)) for key, item in value.items()]
        return "{" + ", ".join(f"{k}: {v}" for k, v in items) + "}" if all(map(all, items)) else None
    if isinstance(value, list):
        texts = list(map(_flow, value))
        return f"[{', '.join(map(str, texts))}]" if all(texts) else None
    text = _scalar(value)
    return None if "\n" in text or (text[0] != '"' and _ENDS_A_FLOW_SCALAR.search(text)) else text


def _scalar(value: Any) -> str:
    if isinstance(value, Expression):
        return f"{_OPENING} {value} }}}}"
    if isinstance(value, str) and _VERSION_OR_SIZE.fullmatch(value):
        return value
    return emit_value(value).removesuffix("\n")


def _key(key: str) -> str:
    return emit({key: None}).removesuffix(": null\n")
