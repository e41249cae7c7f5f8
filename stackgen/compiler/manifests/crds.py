"""Check custom resources against their CRDs' schemas, as strictly as an API server. CEL rules are not run."""

from __future__ import annotations

import json
from collections.abc import Iterable
from typing import Any

from stackgen.base.errors import Mark, Problems, suggest
from stackgen.base.tree import dig, dotted, locate
from stackgen.model.plan import Object, identify

_KEPT = (
    "type",
    "enum",
    "pattern",
    "minLength",
    "maxLength",
    "minItems",
    "maxItems",
    "minProperties",
    "maxProperties",
)
_COMMON = ("apiVersion", "kind", "metadata")


class Definitions:
    """The schemas of some CRDs, by group, kind and version."""

    def __init__(self, documents: Iterable[Any]) -> None:
        self.schemas: dict[tuple[str, str], dict[str, Any]] = {}
        for crd in documents:
            for item in dig(crd, "items") or [crd]:
                if dig(item, "kind") == "CustomResourceDefinition":
                    versions = (
                        v for v in dig(item, "spec", "versions") or () if dig(v, "served") is not False
                    )
                    key = dig(item, "spec", "group"), dig(item, "spec", "names", "kind")
                    self.schemas[key] = {
                        dig(v, "name"): dig(v, "schema", "openAPIV3Schema") or {} for v in versions
                    }
        self._validators: dict[tuple[str, str], Any] = {}

    def check(self, data: Object, mark: Mark, problems: Problems, addon: str) -> None:
        """Reports where an object breaks its CRD's schema. Unknown kinds and encrypted objects pass."""
        identity = identify(data)
        versions = self.schemas.get(identity[:2])
        if versions is None or "sops" in data:
            return
        version = data["apiVersion"].rpartition("/")[2]
        if version not in versions:
            message = f"{identity}: its CRD does not serve {data['apiVersion']}"
            problems.error(message, locate(data, "apiVersion") or mark, suggest("", versions), addon)
            return
        body = {key: value for key, value in data.items() if key not in _COMMON}
        for error in self._validator(data, versions[version]).iter_errors(
            _without_nulls(json.loads(json.dumps(body)))
        ):
            path = tuple(error.instance_path)
            if unknown := getattr(error.kind, "unexpected", None):
                known = dig(_at(versions[version], path), "properties") or ()
                for key in unknown:
                    where = locate(data, *path, key, key=True) or mark
                    problems.error(
                        f"{identity} {dotted((*path, key))}: no such field", where, suggest(key, known), addon
                    )
            elif not (
                isinstance(error.instance, str) and "${" in error.instance
            ):  # Flux substitutes it later
                message = f"{identity} {dotted(path)}: {error.message[:300]}".replace(" : ", ": ")
                problems.error(
                    message, locate(data, *path) or mark, "the API server would refuse the object", addon
                )

    def _validator(self, data: Object, schema: dict[str, Any]) -> Any:
        import jsonschema_rs

        key = data["apiVersion"], data["kind"]
        if key not in self._validators:
            strict = _strict(json.loads(json.dumps(schema)))
            strict["required"] = [name for name in strict.get("required", ()) if name not in _COMMON]
            self._validators[key] = jsonschema_rs.Draft4Validator(
                {k: v for k, v in strict.items() if v != []}
            )
        return self._validators[key]


def _strict(schema: dict[str, Any]) -> dict[str, Any]:
    """Converts a structural schema to JSON Schema.

    Unknown fields become errors, and fields with a default need not be given.
    """
    bounds = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum")
    result = {key: schema[key] for key in (*_KEPT, *bounds) if key in schema}
    properties = schema.get("properties", {})
    if schema.get("x-kubernetes-int-or-string"):
        result["type"] = ["integer", "string"]
    if required := [key for key in schema.get("required", ()) if "default" not in properties.get(key, {})]:
        result["required"] = required
    if properties:
        result["properties"] = {key: _strict(inner) for key, inner in properties.items()}
    for key in ("items", "additionalProperties"):
        if isinstance(schema.get(key), dict):
            result[key] = _strict(schema[key])
    free = ("x-kubernetes-preserve-unknown-fields", "x-kubernetes-embedded-resource", "additionalProperties")
    if properties and not any(schema.get(key) for key in free):
        result["additionalProperties"] = False
    return result


def _without_nulls(data: Any) -> Any:
    """Drops the fields that are null, as the API server does before it validates."""
    if isinstance(data, dict):
        return {key: _without_nulls(value) for key, value in data.items() if value is not None}
    return [*map(_without_nulls, data)] if isinstance(data, list) else data


def _at(schema: Any, path: tuple[str | int, ...]) -> Any:
    for step in path:
        schema = (
            dig(schema, "items")
            if isinstance(step, int)
            else dig(schema, "properties", step) or dig(schema, "additionalProperties")
        )
    return schema
