"""YAML for people to keep: in the order given, with tags, and short maps and lists on one line."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Any

from stackgen.base.tree import UNSET
from stackgen.yamlio.emit import emit, emit_value

_WIDTH = 100
_VERSION_OR_SIZE = re.compile(r"[0-9]+(?:\.[0-9]+){2}[\w.+-]*|[0-9]+[KMGT]i", re.A)
_ENDS_A_FLOW_SCALAR = re.compile(r"[:,\[\]{}]")


@dataclass(frozen=True)
class Appended:
    """A list that is written with `!append`."""

    items: list[Any]


class Brief(dict[str, Any]):
    """A map that may go on one line, as may those inside it."""


def as_input(data: dict[str, Any]) -> str:
    """Writes YAML for one of stackgen's inputs, escaping `${{` so that it is not taken for an expression."""
    return as_manifest(data).replace("${{", "$${{")


def as_manifest(data: dict[str, Any]) -> str:
    """Writes YAML in the order given, and leaves `${{` as it is."""
    return "".join(f"{line}\n" for line in _lines(data, False))


def ordered_like(data: Any, model: Any) -> Any:
    """Returns the data with its keys in the order in which `model` has them, since kustomize sorts them."""
    if isinstance(data, dict) and isinstance(model, dict):
        keys = dict.fromkeys([*(str(key) for key in model if key in data), *data])
        return {key: ordered_like(data[key], model.get(key)) for key in keys}
    if isinstance(data, list) and isinstance(model, list) and model:
        return [ordered_like(item, model[min(i, len(model) - 1)]) for i, item in enumerate(data)]
    return data


def _lines(node: Any, brief: bool) -> list[str]:
    lines = []
    if isinstance(node, dict):
        for key, value in node.items():
            first, *rest = _after(value, brief or isinstance(value, Brief))
            lines += [f"{_key(key)}:{first}", *rest]
        return lines
    for item in node:
        first, *rest = _after(item, brief)
        lines += [f"-{first}", *rest] if first else [f"- {rest[0][2:]}", *rest[1:]]
    return lines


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
    if isinstance(value, dict):
        items = [(_flow(key), _flow(item)) for key, item in value.items()]
        return "{" + ", ".join(f"{k}: {v}" for k, v in items) + "}" if all(map(all, items)) else None
    if isinstance(value, list):
        texts = list(map(_flow, value))
        return f"[{', '.join(map(str, texts))}]" if all(texts) else None
    text = _scalar(value)
    return None if "\n" in text or (text[0] != '"' and _ENDS_A_FLOW_SCALAR.search(text)) else text


def _scalar(value: Any) -> str:
    if isinstance(value, str) and _VERSION_OR_SIZE.fullmatch(value):
        return value
    return emit_value(value).removesuffix("\n")


def _key(key: str) -> str:
    return emit({key: None}).removesuffix(": null\n")
