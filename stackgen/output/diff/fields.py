"""Two objects to the fields that differ, with secrets masked."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any

from stackgen.base.errors import redact
from stackgen.base.tree import ABSENT, Step, dotted
from stackgen.model.masking import masked_at
from stackgen.output.diff.changes import FieldChange


def differences(
    old: Any, new: Any, path: tuple[Step, ...] = ()
) -> Iterator[tuple[tuple[Step, ...], Any, Any]]:
    if isinstance(old, dict) and isinstance(new, dict) and (new or not old):
        for key in sorted(old.keys() | new.keys()):
            if (before := old.get(key, ABSENT)) is not (after := new.get(key, ABSENT)):
                yield from differences(before, after, (*path, key))
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for index, (before, after) in enumerate(zip(old, new, strict=True)):
            if before is not after:
                yield from differences(before, after, (*path, index))
    elif old is ABSENT and isinstance(new, dict) and new:
        yield from differences({}, new, path)
    elif new is ABSENT and isinstance(old, dict) and old:
        for key in sorted(old):
            yield from differences(old[key], ABSENT, (*path, key))
    elif old != new or isinstance(old, bool) != isinstance(new, bool):
        yield path, old, new


def field_changes(subject: str, old: Any, new: Any) -> Iterator[FieldChange]:
    for path, before, after in differences(old, new):
        if path[:1] != ("sops",):
            values = (
                None if value is ABSENT else _as_json(masked_at(side, path))
                for side, value in ((old, before), (new, after))
            )
            yield FieldChange(subject, dotted(path), *values)


def shown(document: Any, path: tuple[Step, ...], value: Any) -> str | None:
    """Returns, as JSON, what a masked document has in the place of a value."""
    if value is ABSENT:
        return None
    for step in path:
        document = document if isinstance(document, str) else document[step]
    return _as_json(document)


def _as_json(value: Any) -> str:
    return redact(json.dumps(value, ensure_ascii=False, sort_keys=True))
