"""Changes to a CRD that can break stored objects or their writers. The rules are those of OLM v1."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from itertools import combinations
from typing import Any

from stackgen.base.tree import dig
from stackgen.deep.content.contents import maps, texts
from stackgen.model.plan import Object

_PROSE = ("description", "title", "example", "externalDocs")
_LOWER = ("minimum", "minLength", "minItems", "minProperties")
_UPPER = ("maximum", "maxLength", "maxItems", "maxProperties")
_LONGEST = 60


def unsafe_changes(old: Object, new: Object) -> Iterator[str]:
    """Yields a description of each change to a CRD that can break stored objects or their writers."""
    if (was := dig(old, "spec", "scope")) != (now := dig(new, "spec", "scope")):
        yield f"the scope changes from {was} to {now}"
    before, after = _versions(old), _versions(new)
    for name, version in before.items():
        if name not in after:
            if version.get("storage"):
                yield f"the stored version {name} is removed"
            else:
                yield f"the version {name} is removed, which fails if it was ever the stored one"
            continue
        if version.get("served") and not after[name].get("served"):
            yield f"the version {name} is no longer served"
        yield from (f"{name}: {change}" for change in _compare(_schema(version), _schema(after[name]), ""))
    if dig(new, "spec", "conversion", "strategy") != "Webhook":
        known = set(_between_served(before))
        yield from (change for change in _between_served(after) if change not in known)


def _versions(crd: Object) -> dict[str, Object]:
    return {str(version.get("name")): version for version in maps(dig(crd, "spec", "versions"))}


def _schema(version: Object) -> Any:
    return dig(version, "schema", "openAPIV3Schema")


def _between_served(versions: dict[str, Object]) -> Iterator[str]:
    """Yields the unsafe differences between the schemas of a CRD's served versions.

    Without a webhook, one stored object is read through every served version's schema.
    """
    served = sorted((name for name, version in versions.items() if version.get("served")), key=_age)
    for older, newer in combinations(served, 2):
        for change in _compare(_schema(versions[older]), _schema(versions[newer]), ""):
            yield f"{older} to {newer}, with no conversion webhook: {change}"


def _age(name: str) -> tuple[int, int, int]:
    found = re.fullmatch(r"v(\d+)(?:(alpha|beta)(\d+))?", name)
    if not found:
        return -1, 0, 0
    return int(found[1]), ("alpha", "beta", None).index(found[2]), int(found[3] or 0)


def _compare(old: Any, new: Any, path: str) -> Iterator[str]:
    if old == new:
        return
    old, new = (each if isinstance(each, dict) else {} for each in (old, new))
    here = path.removeprefix(".") or "the object"
    for key in sorted(old.keys() | new.keys()):
        was, now = old.get(key), new.get(key)
        if was == now or key in _PROSE:
            continue
        if key == "properties":
            for name, schema in was.items() if isinstance(was, dict) else ():
                if isinstance(now, dict) and name in now:
                    yield from _compare(schema, now[name], f"{path}.{name}")
                else:
                    yield f"{path}.{name} is removed".removeprefix(".")
        elif key in ("items", "additionalProperties") and isinstance(was, dict) and isinstance(now, dict):
            yield from _compare(was, now, f"{path}[*]")
        elif key == "required":
            added = (name for name in texts(now) if name not in texts(was))
            yield from (f"{path}.{name} becomes required".removeprefix(".") for name in added)
        elif change := _keyword(key, was, now):
            yield f"{here} {change}"


def _keyword(key: str, was: Any, now: Any) -> str | None:
    if key == "enum" and isinstance(was or [], list) and isinstance(now or [], list):
        if not was:
            return f"is now limited to {_shown(now)}" if now else None
        lost = [value for value in was if now and value not in now]
        return f"no longer allows {_shown(lost)}" if lost else None
    if key in _LOWER or key in _UPPER:
        numbers = isinstance(was, int | float) and isinstance(now, int | float)
        if now is None or (numbers and (now < was if key in _LOWER else now > was)):
            return None
    elif key != "default" and (_without_prose(was) or None) == (_without_prose(now) or None):
        return None
    if isinstance(was, list | dict) or isinstance(now, list | dict):
        return f"changes its {key}"
    return f"changes its {key} from {_shown(was)} to {_shown(now)}"


def _without_prose(node: Any) -> Any:
    if isinstance(node, list):
        return [_without_prose(item) for item in node]
    if isinstance(node, dict):
        return {k: _without_prose(v) for k, v in node.items() if k not in _PROSE or not isinstance(v, str)}
    return node


def _shown(value: Any) -> str:
    text = "none" if value is None else json.dumps(value, ensure_ascii=False)
    return text if len(text) <= _LONGEST else text[: _LONGEST - 1] + "…"
