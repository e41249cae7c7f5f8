"""What a kustomization's `replacements` do to objects' maps. Lists are not followed."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import Any

from stackgen.base import limits
from stackgen.base.errors import Mark
from stackgen.base.tree import as_text, dig
from stackgen.compiler.manifests.collect import Collector
from stackgen.compiler.manifests.entries import entries
from stackgen.compiler.manifests.patching import has_labels, identities, selects_identity
from stackgen.model.flux_names import is_cluster
from stackgen.model.plan import Object, Resource, identify

_NAME = "metadata.name"
_STEP = re.compile(r"\[([^\]]*)\]|((?:\\\.|[^.])+)")
_IDENTITY = ("apiVersion", "kind", "metadata", "subjects")
_MACHINES = re.compile(r"spec(?:/topology(?:/version|/workers(?:/[^/]+(?:/[^/]+(?:/name)?)?)?)?)?")
_PATTERN = re.compile(r"[*+?|()\[\]{}^$\\]")
_ID_FIELDS = ("group", "version", "kind", "name", "namespace")


def apply_replacement(
    collector: Collector, resources: list[Resource], replacement: Any, mark: Mark | None
) -> list[Resource]:
    """Returns the objects after one replacement, and tells `collector` if that may miss a change of name."""
    value = _value(resources, replacement)
    for target, _ in entries(replacement, "targets"):
        paths = [_steps(path) for path, _ in entries(target, "fieldPaths")] or [_steps(_NAME)]
        collector.patterns += [(pattern, mark) for pattern in _patterns(target)]
        resources = list(resources)
        for index in (index for index, each in enumerate(resources) if _is_target(target, each, mark)):
            for path in paths:
                old = resources[index]
                new = _combined(dig(old.data, *path), value, target.get("options"))
                if _is_guarded(old.data, path) and (
                    new is None or len(path) == 1 or _in_list(old.data, path)
                ):
                    collector.give_up(f"what this replacement puts into {'.'.join(path)}", mark)
                elif not _in_list(old.data, path):  # an unknown value takes the old one away
                    resources[index] = replace(old, data=_with(old.data, path, new), patched=True)
    return resources


def _is_guarded(data: Object, path: list[str]) -> bool:
    """Tells whether a path leads to or through a name, or to the version or the pools of a Cluster."""
    return path[0] in _IDENTITY or (is_cluster(data) and bool(_MACHINES.fullmatch("/".join(path))))


def _patterns(target: Any) -> list[str]:
    """Returns the fields of a target's selectors that are more than plain names."""
    selectors = dig(target, "select"), *(each for each, _ in entries(target, "reject"))
    texts = (as_text(dig(selector, key) or "") for selector in selectors for key in _ID_FIELDS)
    return [text for text in texts if _PATTERN.search(text)]


def _steps(path: Any) -> list[str]:
    found = _STEP.findall(as_text(path)[: limits.PHRASE_LENGTH].removeprefix("."))[: limits.NESTING]
    return [bracketed or plain.replace("\\.", ".") for bracketed, plain in found] or [""]


def _value(resources: list[Resource], replacement: Any) -> Any:
    """Returns the scalar that is copied, or None if it is not known."""
    if not isinstance(source := dig(replacement, "source"), dict):
        given = dig(replacement, "sourceValue")
        return None if given is None else as_text(given)
    wanted = {key: re.escape(as_text(source[key])) for key in _ID_FIELDS if source.get(key)}
    found = [resource for resource in resources if _is_source(wanted, resource)]
    value = dig(found[0].data, *_steps(source.get("fieldPath") or _NAME)) if len(found) == 1 else None
    if value is None or isinstance(value, dict | list):
        return None
    if delimiter := dig(source, "options", "delimiter"):
        return dict(enumerate(as_text(value).split(as_text(delimiter)))).get(_index(source["options"]))
    return value


def _is_source(wanted: Object, resource: Resource) -> bool:
    return any(selects_identity(wanted, resource.data, [each], None) for each in identities(resource))


def _index(options: Object) -> int:
    return index if isinstance(index := options.get("index"), int) else 0


def _combined(old: Any, value: Any, options: Any) -> Any:
    if value is None or not (delimiter := dig(options, "delimiter")):
        return as_text(value) if value is not None and isinstance(old, str) else value
    parts, index = as_text(old or "").split(as_text(delimiter)), _index(options)
    parts[max(index, 0) : max(index + 1, 0)] = [as_text(value)]
    return as_text(delimiter).join(parts)


def _is_selected(selector: Object, resource: Resource, mark: Mark | None) -> bool:
    """Matches a target's selector, to which an object that has no namespace yet is not in `default`."""
    present = identify(resource.data)
    names = identities(resource) if present.namespace or not selector.get("namespace") else resource.former
    return any(selects_identity(selector, resource.data, [each], mark) for each in names)


def _is_target(target: Any, resource: Resource, mark: Mark | None) -> bool:
    def rejects(selector: Any) -> bool:
        if not isinstance(selector, dict):
            return False
        by_labels = selector.get("labelSelector") or selector.get("annotationSelector")
        return bool(by_labels and has_labels(selector, resource.data, mark)) or (
            any(map(selector.get, _ID_FIELDS)) and _is_selected(selector, resource, mark)
        )

    select = dig(target, "select")
    return (
        isinstance(select, dict)
        and has_labels(select, resource.data, mark)
        and _is_selected(select, resource, mark)
        and not any(rejects(selector) for selector, _ in entries(target, "reject"))
    )


def _in_list(data: Any, path: list[str]) -> bool:
    """Tells whether a path leads through anything but maps, be they there or still to be made."""
    for step in path:
        if (
            not isinstance(data, dict | None)
            or step == "*"
            or (data is None and ("=" in step or step.isdigit()))
        ):
            return True
        data = dig(data, step)
    return False


def _with(data: Any, path: list[str], value: Any) -> Any:
    if not path:
        return value
    inner = _with(dig(data, path[0]), path[1:], value)
    return {
        key: item
        for key, item in {**(data or {}), path[0]: inner}.items()
        if item is not None or key != path[0]
    }
