"""JSON-like data to YAML that kustomize, Helm and kubectl all read the same way.

Keys are sorted, so the order in which people wrote them never reaches the output.
"""

from __future__ import annotations

import math
import re
from collections.abc import Iterable
from typing import Any

from stackgen.base import limits
from stackgen.base.errors import InputError, LimitError
from stackgen.base.tree import Map, NumberKey, Seq, locate, walk
from stackgen.yamlio.tally import too_deep

_PLAIN = re.compile(r"(?:[A-Za-z/]|\./)(?:[\w./@+=-]|:(?=[\w/])| (?=[\w/]))*", re.A)
_DURATION = re.compile(r"(?:[0-9]+(?:ms|[smh]))+")
_WORDS = frozenset(("y", "n", "yes", "no", "on", "off", "true", "false", "null", "nan", "inf", "infinity"))
_UNPRINTABLE = "\0-\x08\x0b-\x1f\x7f-\xa0\u2028\u2029\ufeff\ufffe\uffff"
_ESCAPED = re.compile(f'[{_UNPRINTABLE}\t\n"\\\\]')
_NOT_A_BLOCK = re.compile(f"[{_UNPRINTABLE}]|[ \t](?:\n|\\Z)|\\A\\s|\n\n\\Z|^(?:---|\\.\\.\\.)", re.M)
_ALTERED = re.compile("[\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
_ESCAPES = {'"': '\\"', "\\": "\\\\", "\n": "\\n", "\t": "\\t", "\r": "\\r"}
_LONGEST_KEY = 1000  # a parser looks 1,024 characters ahead for the colon
_LAST_INDENT = 2 * (limits.NESTING - 1)  # what stackgen writes, it must be able to read again

_scalars: dict[str, str] = {}
_keys: dict[str, str] = {}


def emit(data: dict[str, Any]) -> str:
    """Writes a map as one YAML document."""
    return _mapping(data, "") if data else "{}\n"


def emit_entry(key: str, value: Any, indent: str) -> str:
    """Writes one entry of a map whose keys stand at the given indent."""
    return f"{indent}{_keys.get(key) or _key(key)}{_value(value, indent)}"


def emit_all(documents: Iterable[dict[str, Any]]) -> str:
    """Writes maps as YAML documents with `---` between them."""
    return "---\n".join(map(emit, documents))


def emit_value(value: Any) -> str:
    """Writes any value as one YAML document, be it a map, a list or a scalar."""
    if isinstance(value, dict):
        return emit(value)
    return _sequence(value, "") if value and isinstance(value, list) else _value(value, "")[1:]


def emit_line(value: Any) -> str:
    """Writes a value in flow style, with no line break and with a map's keys in their own order."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{emit_line(key)}: {emit_line(each)}" for key, each in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(emit_line, value))}]"
    text = _string(value) if isinstance(value, str) else _value(value, "").strip()
    return f'"{text}"' if ":" in text and text[0] != '"' else text


def check_copyable(document: Any) -> None:
    """Raises if a manifest holds a key or text that kustomize would alter or fail on.

    It is for manifests that are copied as they were written, and so never pass through the emitter.
    """
    for path, node in walk(document):
        key = path[-1] if path else None
        try:
            if isinstance(key, NumberKey):
                raise InputError(f"kustomize can't read the number {key} as a key", hint=f'write "{key}"')
            if isinstance(key, str) and key not in _keys:
                _key(key)
            if isinstance(node, str):
                _check(node)
        except InputError as error:
            raise error.at(locate(document, *path)) from None


def _mapping(data: dict[str, Any], indent: str) -> str:
    """Writes a map's entries at the given indent.

    Most of a render's time is spent here, so the usual kinds of value are dealt with in line.
    """
    if type(data) is Map:
        if data.emitted and indent in data.emitted:
            return data.emitted[indent]
        if data.form and (filled := _in_frame(data, data.form, indent)):
            return filled
    lines = []
    key, size, inner = "", 0, indent + "  "
    try:
        for key in sorted(data):
            value = data[key]
            kind, text = type(value), None
            if kind is str:
                text = _scalars.get(value)
            elif (kind is Map or kind is Seq) and value.emitted and inner in value.emitted:
                text = "\n" + value.emitted[inner]
            elif value is True:
                text = " true\n"
            text = text or _value(value, indent)
            if (size := size + len(text)) > limits.FILE_BYTES:
                raise _too_long()
            lines.append(f"{indent}{_keys.get(key) or _key(key)}{text}")
    except InputError as error:
        raise error.at(locate(data, key) if isinstance(data, Map) and data.place(key) else None) from None
    return _cache_on_node(data, indent, "".join(lines)) if type(data) is Map else "".join(lines)


def _in_frame(data: Map, form: Map, indent: str) -> str | None:
    """Writes only the evaluated values, into the text that all maps from one form have in common.

    It returns none for a map that can't be written, so that the long way says why.
    """
    try:
        if not form.frames or indent not in form.frames:
            form.frames = {indent: _frame(form, indent)}
        parts, size = form.frames[indent].copy(), 0
        for index in range(1, len(parts), 2):
            parts[index] = _value(data[parts[index]], indent)
            if (size := size + len(parts[index])) > limits.FILE_BYTES:
                return None
    except InputError:
        return None
    return text if len(text := "".join(parts)) <= limits.FILE_BYTES else None


def _frame(form: Map, indent: str) -> list[str]:
    """Returns runs of text, and between them the keys whose values belong there."""
    frame, run, open_keys = list[str](), dict[str, Any](), set(form.open_keys)
    for key in sorted(form):
        if key in open_keys:
            frame += f"{_mapping(run, indent)}{indent}{_key(key)}", key
            run = {}
        else:
            run[key] = form[key]
    return [*frame, _mapping(run, indent)]


def _cache_on_node(shared: Map | Seq, indent: str, text: str) -> str:
    """Caches a node's text on the node, and returns the text.

    Two indents are kept: a Kustomization's spec is written alone for its digest, and then in its object.
    """
    if len(text) < limits.OBJECT_BYTES:
        known = shared.emitted
        shared.emitted = {**known, indent: text} if known and len(known) < 2 else {indent: text}
    return text


def _sequence(data: list[Any], indent: str) -> str:
    lines = []
    inner, size = indent + "  ", 0
    for index, item in enumerate(data):
        try:
            if len(indent) >= _LAST_INDENT and isinstance(item, dict | list):
                raise too_deep(None)
            if item and isinstance(item, dict):
                lines.append(f"{indent}- {_mapping(item, inner)[len(inner) :]}")
            elif item and isinstance(item, list):
                lines.append(f"{indent}- {_sequence(item, inner)[len(inner) :]}")
            else:
                lines.append(f"{indent}-{_value(item, indent)}")
            if (size := size + len(lines[-1])) > limits.FILE_BYTES:
                raise _too_long()
        except InputError as error:
            raise error.at(data.places[index] if isinstance(data, Seq) else None) from None
    return _cache_on_node(data, indent, "".join(lines)) if type(data) is Seq else "".join(lines)


def _value(value: Any, indent: str) -> str:
    """Writes what follows a key's colon or an item's dash, up to and including the last line break."""
    if len(indent) >= _LAST_INDENT and isinstance(value, dict | list):
        raise too_deep(None)
    if isinstance(value, dict):
        return "\n" + _mapping(value, indent + "  ") if value else " {}\n"
    if isinstance(value, str):
        if "\n" in value and not _NOT_A_BLOCK.search(value):
            return _block(value, indent + "  ")
        return _cache_text(_scalars, value, f" {_string(value)}\n")
    if isinstance(value, list):
        return "\n" + _sequence(value, indent + "  ") if value else " []\n"
    if isinstance(value, bool):
        return " true\n" if value else " false\n"
    return " null\n" if value is None else f" {_number(value)}\n"


def _key(key: str) -> str:
    if key == "<<":
        raise InputError("kustomize drops a key named '<<'", hint="rename the key")
    text = _string(key)
    if len(text.encode()) > _LONGEST_KEY:
        raise InputError(f"a key is longer than {_LONGEST_KEY} bytes", hint="shorten the key")
    return _cache_text(_keys, key, text + ":")


def _cache_text(cache: dict[str, str], value: str, text: str) -> str:
    if len(text) < 400:
        if len(cache) > 20_000:
            cache.clear()
        cache[value] = text
    return text


def _string(text: str) -> str:
    if len(text) < limits.OBJECT_BYTES and (  # matching takes memory for each character
        (_PLAIN.fullmatch(text) and text.lower() not in _WORDS) or _DURATION.fullmatch(text)
    ):
        return text
    _check(text)
    return '"' + _ESCAPED.sub(lambda m: _ESCAPES.get(m[0]) or f"\\u{ord(m[0]):04x}", text) + '"'


def _block(text: str, indent: str) -> str:
    _check(text)
    if text.count("\n") * len(indent) > limits.FILE_BYTES:
        raise _too_long()
    header = " |\n" if text.endswith("\n") else " |-\n"
    lines = text.removesuffix("\n").split("\n")
    return header + "".join(f"{indent}{line}\n" if line else "\n" for line in lines)


def _too_long() -> InputError:
    message = f"this would be written as more than {limits.FILE_BYTES >> 20} MiB"
    return LimitError(message, hint="no object that big fits into etcd; leave the data out")


def _check(text: str) -> None:
    if found := _ALTERED.search(text):
        raise InputError(
            f"kustomize alters or refuses the character U+{ord(found[0]):04X} however it is written",
            hint="remove the character, or pass the text in base64",
        )


def _number(value: int | float) -> str:
    if isinstance(value, int):
        if abs(value) > 2**53:
            raise InputError("Helm rounds integers beyond 2^53", hint="quote it to pass it as text")
        return int.__repr__(value)
    if not math.isfinite(value):
        raise InputError(f"Kubernetes has no number '{value}'", hint="quote it to pass it as text")
    text = float.__repr__(value)
    return text if "." in text else text.replace("e", ".0e")
