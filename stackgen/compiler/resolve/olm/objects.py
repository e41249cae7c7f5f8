"""What every part of the conversion hands back."""

from __future__ import annotations

from typing import Any, NamedTuple

from stackgen.base.errors import Mark
from stackgen.model.plan import Object


class Made(NamedTuple):
    """An object, and the place in the bundle that asks for it."""

    data: Object
    mark: Mark


def new(api_version: str, kind: str, name: str, namespace: str = "", **body: Any) -> Object:
    """Returns a Kubernetes object with the given top-level fields."""
    metadata = filled(name=name, namespace=namespace)
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **body}


def filled(**fields: Any) -> dict[str, Any]:
    """Returns those of the fields that are neither null nor empty."""
    return {key: value for key, value in fields.items() if value not in (None, "", [], {})}


def section(data: dict[str, Any], *keys: str) -> dict[str, Any]:
    """Returns the map at `keys`, and makes it if need be.

    A value of another shape is replaced; it has been reported already.
    """
    for key in keys:
        if not isinstance(data.get(key), dict):
            data[key] = {}
        data = data[key]
    return data
