"""The kinds and fields of each Kubernetes version. `scripts/kubernetes_apis.py` derives the table."""

from __future__ import annotations

import json
from functools import cache
from importlib import resources
from typing import Any, NamedTuple

from stackgen.base.tree import dig
from stackgen.base.versions import parse_version


class BuiltIn(NamedTuple):
    """One version of one of Kubernetes' own kinds."""

    type: str  # as `fields_of` takes it
    minors: frozenset[int]
    by_default: bool  # false for alpha and most beta APIs, which a cluster must switch on


@cache
def _table() -> Any:
    return json.loads(resources.files(__package__).joinpath("kubernetes_apis.json").read_bytes())


@cache
def _minors(spans: str) -> frozenset[int]:
    pairs = (span.split("-") for span in spans.split(","))
    return frozenset(minor for first, last in pairs for minor in range(int(first), int(last) + 1))


def known_minors() -> range:
    """Returns the minor versions of Kubernetes 1 that the table covers."""
    oldest, newest = _table()["minors"]
    return range(oldest, newest + 1)


def minor_of(kubernetes: str | None) -> int | None:
    """Returns the minor of a cluster's version, or None if it states none."""
    version = parse_version(kubernetes) if kubernetes else None
    return version.numbers[1] if version else None


def nearest_known(minor: int) -> int:
    return min(max(minor, known_minors()[0]), known_minors()[-1])


@cache
def built_in_kinds() -> dict[str, BuiltIn]:
    """Returns the kinds of all known versions, by `apiVersion/Kind`."""
    return {api: BuiltIn(name, _minors(at), on == "on") for api, (name, at, on) in _table()["kinds"].items()}


@cache
def is_built_in(group: str) -> bool:
    """Tells whether an API group is Kubernetes' own. That of a CRD always has a dot."""
    return "." not in group or any(api.startswith(f"{group}/") for api in built_in_kinds())


@cache
def default_apis(minor: int) -> frozenset[str]:
    """Returns each `apiVersion` and `apiVersion/Kind` that a version serves by default."""
    kinds = [api for api, kind in built_in_kinds().items() if kind.by_default and minor in kind.minors]
    return frozenset((*kinds, *(api.rpartition("/")[0] for api in kinds)))


@cache
def fields_of(type_name: str, minor: int | None) -> dict[str, str] | None:
    """Returns a type's fields with their types, in one version or in any. A scalar has None.

    A field's type is a scalar's name, another type's, or one of those after `[]` (a list) or `{}` (a map).
    """
    if type_name not in _table()["types"]:
        return None
    entries = (entry.split() for entry in _table()["types"][type_name])
    return {field: kind for field, kind, at in entries if minor is None or minor in _minors(at)}


def served_kinds(crd: object) -> list[tuple[str, str]]:
    """Returns a CRD's kind with each `apiVersion` that it is served in. The CRD may have any shape."""
    group, kind = dig(crd, "spec", "group"), str(dig(crd, "spec", "names", "kind"))
    versions = given if isinstance(given := dig(crd, "spec", "versions"), list) else []
    return [(f"{group}/{x.get('name')}", kind) for x in versions if isinstance(x, dict) and x.get("served")]
