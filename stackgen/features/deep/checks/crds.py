"""Changes to a CRD that can break stored objects or their writers. The rules are those of OLM v1."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator
from itertools import combinations
from typing import Any, NamedTuple

from stackgen.base.errors import join_names
from stackgen.base.tree import dig
from stackgen.deep.content.contents import maps, texts
from stackgen.model.plan import Object

_PROSE = ("description", "title", "example", "externalDocs")
_LOWER = ("minimum", "minLength", "minItems", "minProperties")
_UPPER = ("maximum", "maxLength", "maxItems", "maxProperties")
_CONSTRAINTS = ("pattern", "format", "multipleOf", "allOf", "anyOf", "oneOf", "not")
_PERMISSIONS = ("nullable", "x-kubernetes-preserve-unknown-fields")
_IMPLIED = {"x-kubernetes-list-type": "atomic", "x-kubernetes-map-type": "granular"}
_LONGEST = 60
_MOST_NAMED = {1: 10, 2: 2}  # by rank


class Unsafe(NamedTuple):
    """A change to a CRD. The lower its `rank`, the more it can break."""

    rank: int
    text: str


class _Change(NamedTuple):
    rank: int
    what: str
    field: str


def unsafe_changes(old: Object, new: Object) -> Iterator[Unsafe]:
    """Yields each change to a CRD that can break stored objects or their writers."""
    if (was := dig(old, "spec", "scope")) != (now := dig(new, "spec", "scope")):
        yield Unsafe(0, f"the scope changes from {was} to {now}")
    before, after = _versions(old), _versions(new)
    for name, version in before.items():
        if name not in after:
            if version.get("storage"):
                yield Unsafe(0, f"the stored version {name} is removed")
            else:
                yield Unsafe(0, f"the version {name} is removed, which fails if it was ever the stored one")
            continue
        if version.get("served") and not after[name].get("served"):
            yield Unsafe(0, f"the version {name} is no longer served")
        yield from _told(name, _compare(_schema(version), _schema(after[name]), ""))
    if dig(new, "spec", "conversion", "strategy") != "Webhook":
        known = _between_served(before)
        for pair, changes in _between_served(after).items():
            fresh = (change for change in changes if change not in known.get(pair, ()))
            yield from _told(f"{pair}, with no conversion webhook", fresh)


def _told(where: str, changes: Iterable[_Change]) -> Iterator[Unsafe]:
    """Yields one sentence for all the fields that change in the same way."""
    alike: dict[tuple[int, str], list[str]] = {}
    for rank, what, field in changes:
        alike.setdefault((rank, what), []).append(field)
    for (rank, what), fields in alike.items():
        subject = fields[0] if len(fields) == 1 else f"each of {join_names(fields, _MOST_NAMED[rank])}"
        yield Unsafe(rank, f"{where}: {subject} {what}")


def _versions(crd: Object) -> dict[str, Object]:
    return {str(version.get("name")): version for version in maps(dig(crd, "spec", "versions"))}


def _schema(version: Object) -> Any:
    return dig(version, "schema", "openAPIV3Schema")


def _between_served(versions: dict[str, Object]) -> dict[str, list[_Change]]:
    """Returns the unsafe differences between the schemas of a CRD's served versions.

    Without a webhook, one stored object is read through every served version's schema.
    """
    served = sorted((name for name, version in versions.items() if version.get("served")), key=_age)
    return {
        f"{older} to {newer}": [*_compare(_schema(versions[older]), _schema(versions[newer]), "")]
        for older, newer in combinations(served, 2)
    }


def _age(name: str) -> tuple[int, int, int]:
    found = re.fullmatch(r"v(\d+)(?:(alpha|beta)(\d+))?", name)
    if not found:
        return -1, 0, 0
    return int(found[1]), ("alpha", "beta", None).index(found[2]), int(found[3] or 0)


def _compare(old: Any, new: Any, path: str) -> Iterator[_Change]:
    if old == new:
        return
    old, new = (each if isinstance(each, dict) else {} for each in (old, new))
    here = path.removeprefix(".") or "the object"
    for key in sorted(old.keys() | new.keys()):
        was, now = (each.get(key, _IMPLIED.get(key)) for each in (old, new))
        if was == now or key in _PROSE:
            continue
        if key == "properties":
            for name, schema in was.items() if isinstance(was, dict) else ():
                if isinstance(now, dict) and name in now:
                    yield from _compare(schema, now[name], f"{path}.{name}")
                else:
                    yield _Change(1, "is removed", f"{path}.{name}".removeprefix("."))
        elif key in ("items", "additionalProperties") and isinstance(was, dict) and isinstance(now, dict):
            yield from _compare(was, now, f"{path}[*]")
        elif key == "required":
            added = (name for name in texts(now) if name not in texts(was))
            yield from (_Change(1, "becomes required", f"{path}.{name}".removeprefix(".")) for name in added)
        elif change := _keyword(key, was, now):
            yield _Change(1 if key in ("type", "enum") else 2, change, here)


def _keyword(key: str, was: Any, now: Any) -> str | None:
    if key == "enum" and isinstance(was or [], list) and isinstance(now or [], list):
        if not was:
            return f"is now limited to {_shown(now)}" if now else None
        lost = [value for value in was if now and value not in now]
        return f"no longer allows {_shown(lost)}" if lost else None
    if key == "x-kubernetes-validations":
        known = [each.get("rule") for each in maps(was)]
        added = [_shown(each.get("rule")) for each in maps(now) if each.get("rule") not in known]
        return f"gets new validations: {join_names(added, 2)}" if added else None
    if _is_no_stricter(key, was, now):
        return None
    if isinstance(was, list | dict) or isinstance(now, list | dict):
        return f"changes its {key}"
    return f"changes its {key} from {_shown(was)} to {_shown(now)}"


def _is_no_stricter(key: str, was: Any, now: Any) -> bool:
    if now is None and key in (*_LOWER, *_UPPER, *_CONSTRAINTS):
        return True
    if key in _LOWER or key in _UPPER:
        numbers = isinstance(was, int | float) and isinstance(now, int | float)
        return numbers and (now < was if key in _LOWER else now > was)
    if key in _PERMISSIONS and now is True:
        return True
    return key != "default" and (_without_prose(was) or None) == (_without_prose(now) or None)


def _without_prose(node: Any) -> Any:
    if isinstance(node, list):
        return [_without_prose(item) for item in node]
    if isinstance(node, dict):
        return {k: _without_prose(v) for k, v in node.items() if k not in _PROSE or not isinstance(v, str)}
    return node


def _shown(value: Any) -> str:
    text = "none" if value is None else json.dumps(value, ensure_ascii=False)
    return text if len(text) <= _LONGEST else text[: _LONGEST - 1] + "…"
