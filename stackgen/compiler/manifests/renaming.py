"""What kustomize's `replacements` and built-in `transformers` do to the names of objects."""

from __future__ import annotations

import re
from typing import Any

from stackgen.base.errors import Mark
from stackgen.base.tree import as_text, dig
from stackgen.compiler.manifests.kinds import group_of, is_cluster_scoped
from stackgen.compiler.manifests.patching import changed, selects, with_metadata
from stackgen.model.plan import Object, Resource

NEVER_PREFIXED = ("Namespace", "CustomResourceDefinition", "APIService")
_NAMES = (
    *(("metadata", key) for key in ("name", "namespace")),
    *(("spec", key) for key in ("releaseName", "targetNamespace", "storageNamespace")),
)
_STEP = re.compile(r"\[([^\]]*)\]|((?:\\\.|[^.])+)")


def apply_replacement(resources: list[Resource], replacement: Any, mark: Mark | None) -> list[Resource]:
    """Returns the objects after one entry of `replacements`, as far as it writes to a name."""
    if (value := _source_value(resources, replacement, mark)) is None:
        return resources
    for target in _maps(dig(replacement, "targets")):
        listed = target.get("fieldPaths")
        paths = [_steps(path) for path in listed] if isinstance(listed, list) and listed else [_NAMES[0]]
        for path in (path for path in paths if path in _NAMES):
            resources = [
                _replaced(each, path, value, target.get("options"))
                if _is_target(each, target, mark)
                else each
                for each in resources
            ]
    return resources


def apply_transformer(resource: Resource, plugin: Object) -> Resource:
    """Returns the object after a built-in transformer that sets a namespace, a prefix or a suffix."""
    data, specs = resource.data, _maps(plugin.get("fieldSpecs"))
    names_it = any(
        spec.get("path") == "metadata/name"
        and spec.get("kind") in (None, data["kind"])
        and spec.get("group") in (None, group_of(data))
        for spec in specs
    )
    if plugin["kind"] == "NamespaceTransformer" and (namespace := dig(plugin, "metadata", "namespace")):
        if plugin.get("unsetOnly") and (is_cluster_scoped(data) or data["metadata"].get("namespace")):
            return resource
        if data["kind"] == "Namespace" and names_it:
            return with_metadata(resource, name=as_text(namespace))
        return resource if is_cluster_scoped(data) else with_metadata(resource, namespace=as_text(namespace))
    if re.fullmatch("(Prefix|Suffix)+Transformer", plugin["kind"]) and names_it:
        name = f"{plugin.get('prefix') or ''}{data['metadata']['name']}{plugin.get('suffix') or ''}"
        return resource if data["kind"] in NEVER_PREFIXED else with_metadata(resource, name=name)
    return resource


def _maps(node: Any) -> list[Object]:
    return [item for item in node if isinstance(item, dict)] if isinstance(node, list) else []


def _steps(path: object) -> tuple[str, ...]:
    return tuple(bracketed or plain.replace("\\.", ".") for bracketed, plain in _STEP.findall(str(path)))


def _source_value(resources: list[Resource], replacement: Any, mark: Mark | None) -> str | None:
    if (given := dig(replacement, "sourceValue")) is not None:
        return as_text(given)
    source = dig(replacement, "source")
    found = [each for each in resources if isinstance(source, dict) and selects(source, each, mark)]
    if not found:
        return None
    node: Any = {"data": found[0].entries, **found[0].data}
    for step in _steps(source.get("fieldPath") or "metadata.name"):
        node = _item(node, step) if isinstance(node, list) else dig(node, step)
    if node is None or isinstance(node, dict | list):
        return None
    if not (delimiter := dig(source, "options", "delimiter")):
        return as_text(node)
    parts, index = as_text(node).split(str(delimiter)), _index(source.get("options"))
    return parts[index] if 0 <= index < len(parts) else None


def _item(items: list[Any], step: str) -> Any:
    if step.isdecimal():
        return items[int(step)] if int(step) < len(items) else None
    key, _, wanted = step.partition("=")
    return next((item for item in _maps(items) if as_text(item.get(key)) == wanted), None)


def _index(options: Any) -> int:
    return index if isinstance(index := dig(options, "index"), int) else 0


def _is_target(resource: Resource, target: Object, mark: Mark | None) -> bool:
    chosen = isinstance(target.get("select"), dict) and selects(target["select"], resource, mark)
    return chosen and not any(each and selects(each, resource, mark) for each in _maps(target.get("reject")))


def _replaced(resource: Resource, path: tuple[str, ...], value: str, options: Any) -> Resource:
    section, key = path
    present = dig(resource.data, section, key)
    if not isinstance(resource.data.get(section), dict) or (present is None and not dig(options, "create")):
        return resource
    if delimiter := dig(options, "delimiter"):
        parts, index = as_text(present or "").split(str(delimiter)), _index(options)
        parts[slice(0, 0) if index < 0 else slice(index, index + 1)] = [value]
        value = str(delimiter).join(parts)
    return changed(resource, {**resource.data, section: {**resource.data[section], key: value}})
