"""Kubernetes label selectors."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass

from stackgen.base import limits
from stackgen.base.errors import InputError, LimitError
from stackgen.base.tree import Map, as_text, dig

_KEY = r"[A-Za-z0-9](?:[\w./-]*[A-Za-z0-9])?"
_VALUE = r"[^\s,()=!<>|&'\":]*+"
_TERM = re.compile(
    rf"\s*(?:!\s*(?P<absent>{_KEY})"
    rf"|(?P<key>{_KEY})(?:\s*(?P<sign>==|=|!=)\s*+(?P<value>{_VALUE})"
    rf"|\s*(?P<order>[<>])\s*(?P<number>[0-9]{{1,18}})"
    rf"|\s+(?P<word>in|notin)\s*\((?P<values>[^()]*)\))?)\s*(?:,(?=\s*\S)|$)",
    re.A,
)
_OPERATORS = {"=": "In", "==": "In", "in": "In", "!=": "NotIn", "notin": "NotIn", ">": "Gt", "<": "Lt"}


@dataclass(frozen=True)
class Requirement:
    key: str
    operator: str
    values: tuple[str, ...] = ()

    def matches(self, labels: Mapping[str, str]) -> bool:
        value = labels.get(self.key)
        match self.operator:
            case "In":
                return value in self.values
            case "NotIn":
                return value not in self.values
            case "Exists":
                return value is not None
            case "DoesNotExist":
                return value is None
        if value is None or not re.fullmatch("[0-9]{1,18}", value):
            return False
        bound = int(self.values[0])
        return int(value) > bound if self.operator == "Gt" else int(value) < bound

    def __str__(self) -> str:
        if not self.values:
            return self.key if self.operator == "Exists" else f"!{self.key}"
        if len(self.values) > 1:
            return f"{self.key} {self.operator.lower()} ({','.join(self.values)})"
        sign = {"In": "=", "NotIn": "!=", "Gt": ">", "Lt": "<"}[self.operator]
        return f"{self.key}{sign}{self.values[0]}"


@dataclass(frozen=True)
class Selector:
    """A label selector. With no requirements it matches every cluster."""

    requirements: tuple[Requirement, ...] = ()

    def matches(self, labels: Mapping[str, str]) -> bool:
        return all(requirement.matches(labels) for requirement in self.requirements)

    def __str__(self) -> str:
        return ",".join(map(str, self.requirements))


def labels_of(document: Map | None) -> dict[str, str]:
    """Returns a document's labels as text, spelt as they were written.

    Values that are not scalars are left out, for validation to report.
    """
    labels = dig(document, "labels")
    if not isinstance(labels, Map):
        return {}
    return {
        k: labels.spellings.get(k) or as_text(v)
        for k, v in labels.items()
        if isinstance(v, str | int | float)
    }


def parse_selector(text: str) -> Selector:
    if len(text) > limits.PHRASE_LENGTH:
        message = f"this selector is longer than {limits.PHRASE_LENGTH:,} characters"
        raise LimitError(message, hint="give the clusters one label, and select by that")
    requirements, position, end = [], 0, len(text.rstrip())
    while position < end:
        match = _TERM.match(text, position)
        values = [value.strip() for value in match["values"].split(",")] if match and match["word"] else []
        if not match or not all(re.fullmatch(_VALUE, value) for value in values):
            hint = "write it like 'env=prod,region in (eu,us),!legacy'"
            raise InputError(f"'{text}' is not a label selector", hint=hint)
        operator = match["sign"] or match["order"] or match["word"]
        if operator:
            values = values or [match["number"] or match["value"]]
            requirements.append(Requirement(match["key"], _OPERATORS[operator], tuple(values)))
        elif match["absent"]:
            requirements.append(Requirement(match["absent"], "DoesNotExist"))
        else:
            requirements.append(Requirement(match["key"], "Exists"))
        position = match.end()
    return Selector(tuple(requirements))
