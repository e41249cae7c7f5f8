"""What a bundle declares about itself, and what of that only OLM could honour."""

from __future__ import annotations

import json
from typing import Any

from stackgen.base.tree import dig
from stackgen.compiler.resolve.olm.bundle import OperatorBundle
from stackgen.compiler.resolve.olm.names import go_json
from stackgen.compiler.resolve.olm.node import Node

_PROPERTIES = "olm.properties"
_DEPENDENCIES = ("olm.package.required", "olm.gvk.required", "olm.label.required", "olm.constraint")


def annotations_of(bundle: OperatorBundle, csv: Node) -> dict[str, str]:
    """Returns the CSV's annotations, with `metadata/properties.yaml` added to `olm.properties`."""
    node = csv.get("metadata", "annotations")
    annotations = node.labels()
    properties = []
    for entry in _embedded(node.get(_PROPERTIES)):
        _check_property(entry)
        properties.append({"type": entry.get("type").text(), "value": entry.get("value").value})
    if bundle.properties and bundle.properties.value is not None:
        for entry in bundle.properties.get("properties").items():
            _check_property(entry)
            value = json.loads(json.dumps(entry.get("value").copy(), sort_keys=True))
            properties.append({"type": entry.get("type").text(), "value": value})
        annotations[_PROPERTIES] = go_json(properties or None)
    return annotations


def check_requirements(bundle: OperatorBundle, csv: Node) -> None:
    """Reports the bundle's dependencies and APIServices, which only OLM can honour."""
    for entry in csv.get("spec", "apiservicedefinitions", "owned").items():
        hint = "install this operator from its chart or its plain manifests"
        entry.refuse("a bundle that owns an APIService can't be converted", hint)
    for key in ("customresourcedefinitions", "apiservicedefinitions"):
        for entry in csv.get("spec", key, "required").items():
            _refuse_dependency(entry, entry.value)
    for entry in bundle.dependencies.get("dependencies").items() if bundle.dependencies else ():
        _refuse_dependency(entry, entry.get("value").value)


def _embedded(annotation: Node) -> list[Node]:
    """Returns the entries of the JSON list that the `olm.properties` annotation holds."""
    if not annotation.text():
        return []
    try:
        data = json.loads(annotation.text())
    except (ValueError, RecursionError):
        data = annotation.text()
    if not isinstance(data, list | None) or not all(isinstance(dig(e, "type"), str) for e in data or ()):
        annotation.refuse(f"'{_PROPERTIES}' must be a JSON list of objects with a type and a value")
        return []
    return [Node(entry, annotation.mark, annotation.problems, annotation.path) for entry in data or ()]


def _check_property(entry: Node) -> None:
    if entry.need("type").text() in _DEPENDENCIES:
        _refuse_dependency(entry, entry.get("value").value)


def _refuse_dependency(entry: Node, value: Any) -> None:
    names = (dig(value, key) for key in ("packageName", "name", "kind", "label"))
    what = next((f"'{name}'" for name in names if isinstance(name, str)), "another operator")
    entry.refuse(
        f"the bundle depends on {what}, which only OLM can resolve",
        "install that as an addon, name it in 'dependsOn', and use a copy of the bundle without this entry",
    )
