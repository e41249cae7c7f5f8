"""This module derives JSON Schemas for editors from the models of the input files."""

from __future__ import annotations

import json
from typing import Any

from pydantic import TypeAdapter
from pydantic.json_schema import GenerateJsonSchema

from stackgen.model.inputs.documents import ClusterDocument, FleetDocument, GroupDocument, StackDocument

MODELS: dict[str, Any] = {
    "fleet": FleetDocument,
    "stack": StackDocument,
    "inventory": ClusterDocument | GroupDocument,
    "cluster": ClusterDocument,
    "group": GroupDocument,
}
FILES = ("fleet", "stack", "inventory")

_LITERAL = (
    "FleetDocument",
    "StackDocument",
    "ClusterDocument",
    "GroupDocument",
    "Repository",
    "LabelSelector",
    "RolloutSettings",
    "Policy",
    "Wave",
    "Window",
    "Catalog",
)
_COLLECTIONS = ("vars", "addons", "stacks", "labels", "provides", "mirrors", "floating", "workloads")
_PENDING = {
    "description": "An expression, or the empty value of !unset.",
    "type": ["string", "null"],
    "pattern": r"^$|\$\{\{",
}


class _Plain(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def json_schema(name: str) -> str:
    schema = TypeAdapter(MODELS[name]).json_schema(schema_generator=_Plain)
    definitions = schema.setdefault("$defs", {})
    for model in (schema, *definitions.values()):
        for key, field in model.get("properties", {}).items():
            if model.get("title") not in _LITERAL or key in _COLLECTIONS:
                model["properties"][key] = _or_pending(field)
    definitions["Pending"] = _PENDING
    return json.dumps({"$schema": _Plain.schema_dialect, **schema}, indent=2) + "\n"


def _or_pending(field: dict[str, Any]) -> dict[str, Any]:
    notes: dict[str, Any] = {key: field.pop(key) for key in ("description", "default") if key in field}
    for choice in (choices := field.get("anyOf", [field])):
        for key in ("items", "additionalProperties"):
            if isinstance(choice.get(key), dict):
                choice[key] = _or_pending(choice[key])
    return {**notes, "anyOf": [*choices, {"$ref": "#/$defs/Pending"}]}
