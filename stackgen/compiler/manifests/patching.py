"""Which objects a kustomize patch selects, and what it does to their maps.

Of lists, only containers are merged: names, images and fields such as a release's are all that is read.
"""

from __future__ import annotations

from dataclasses import replace
from itertools import count
from typing import Any

from stackgen.base import limits
from stackgen.base.errors import InputError, Mark
from stackgen.base.patterns import whole_match
from stackgen.base.selector import parse_selector
from stackgen.base.tree import as_text, derive, dig
from stackgen.compiler.manifests.kinds import kustomize_knows_cluster_scoped
from stackgen.model.plan import Identity, Object, Resource, identify
from stackgen.yamlio.tally import too_deep


def remembered(resource: Resource) -> Resource:
    """Returns the resource with its present identity among those by which kustomize will still find it."""
    present = identify(resource.data)
    return resource if present in resource.former else replace(resource, former=(*resource.former, present))


def identities(resource: Resource) -> tuple[Identity, ...]:
    """Returns the identities that kustomize remembers of a resource, and then its present one."""
    return (*resource.former, identify(resource.data))


def with_metadata(resource: Resource, **fields: Any) -> Resource:
    data = resource.data
    return replace(resource, data=derive({**data, "metadata": {**data["metadata"], **fields}}, data))


def apply_patch(
    resources: list[Resource],
    documents: list[Any],
    target: Object | None,
    mark: Mark | None,
    options: Any = None,
    *,
    legacy: bool = False,
) -> tuple[list[Resource], list[bool]]:
    """Returns the patched objects, and for each document of the patch whether it matched any.

    After a `legacy` JSON patch, as in `patchesJson6902`, kustomize forgets a name that it changed.
    """
    if not isinstance(target or {}, dict):
        raise InputError("a target must be a map", mark, "write it like {kind: Deployment}")
    matched = []
    for patch in documents:
        if not isinstance(patch, dict | list) or (not target and not dig(patch, "metadata", "name")):
            hint = "give a `target`, or a partial object with apiVersion, kind and metadata.name"
            raise InputError("this patch doesn't say what to change", mark, hint)
        if isinstance(patch, list) and not all(dig(step, "op") and dig(step, "path") for step in patch):
            raise InputError("each step of a JSON patch needs an op and a path", mark, "see RFC 6902")
        if isinstance(patch, list) and any(str(step["path"]).count("/") > limits.NESTING for step in patch):
            raise too_deep(mark)
        chosen = [selects(target, r, mark) if target else is_named(patch, r) for r in resources]
        matched.append(any(chosen))
        patched = (
            _patched(r, patch, options, legacy) if hit else r
            for r, hit in zip(resources, chosen, strict=True)
        )
        resources = [resource for resource in patched if resource]
    return resources, matched


def selects(target: Object, resource: Resource, mark: Mark | None) -> bool:
    """Tells whether a patch's `target` selects the resource, by its present or its original name."""
    data = resource.data
    names = [identify(data), *resource.former[:1]]
    return selects_identity(target, data, names, mark) and has_labels(target, data, mark)


def selects_identity(target: Object, data: Object, names: list[Identity], mark: Mark | None) -> bool:
    """Tells whether a target's patterns match an object that goes by these `names`."""
    candidates = {
        "group": [names[0].group],
        "version": [data["apiVersion"].rpartition("/")[2]],
        "kind": [names[0].kind],
        "name": [identity.name for identity in names],
        "namespace": [_namespace(data, identity) for identity in names],
    }
    try:
        return all(
            _matches(as_text(target[key]), values) for key, values in candidates.items() if target.get(key)
        )
    except InputError as error:
        raise error.at(mark) from None


def has_labels(target: Object, data: Object, mark: Mark | None) -> bool:
    """Tells whether an object matches a target's `labelSelector` and `annotationSelector`."""
    try:
        return all(
            parse_selector(str(target.get(f"{key}Selector") or "")).matches(
                dig(data, "metadata", f"{key}s") or {}
            )
            for key in ("label", "annotation")
        )
    except InputError as error:
        raise error.at(mark) from None


def _namespace(data: Object, identity: Identity) -> str:
    return "_non_namespaceable_" if kustomize_knows_cluster_scoped(data) else identity.namespace or "default"


def _matches(pattern: str, values: list[str]) -> bool:
    try:
        return any(map(whole_match(pattern), values))
    except InputError as error:
        hint = "a target's fields are regular expressions, as Go reads them"
        raise InputError(f"invalid target: {error}", hint=hint) from None


def is_named(patch: Any, resource: Resource) -> bool:
    """Tells whether a partial object, such as a patch without a target, names this resource."""
    if patch.get("apiVersion") != resource.data["apiVersion"]:
        return False
    wanted = identify({"kind": None, **patch})
    return any(
        (each.kind, each.name) == (wanted.kind, wanted.name)
        and _namespace(patch, each) == _namespace(patch, wanted)
        for each in identities(resource)
    )


def _patched(resource: Resource, patch: Any, options: Any, legacy: bool) -> Resource | None:
    data, renames = resource.data, isinstance(patch, list) and not legacy
    if isinstance(patch, list):
        for step in patch:
            data = _json_step(data, step)
    elif patch.get("$patch") == "delete":
        return None
    else:
        name, kind = (bool(dig(options, key)) for key in ("allowNameChange", "allowKindChange"))
        metadata = {key: dig(patch, "metadata", key) for key in ("labels", "annotations", *(["name"] * name))}
        body = {key: value for key, value in patch.items() if key != "apiVersion" and (key != "kind" or kind)}
        data = _merge_patch(
            data, {**body, "metadata": {key: value for key, value in metadata.items() if value}}
        )
        renames = name or kind
    resource = replace(remembered(resource) if renames else resource, patched=True)
    whole = all(
        isinstance(dig(data, *path), str) for path in (("apiVersion",), ("kind",), ("metadata", "name"))
    )
    return replace(resource, data=data) if whole else resource


def _json_step(data: Any, step: Object) -> Any:
    operation, value = step["op"], step.get("value")
    if operation in ("move", "copy"):
        value = data
        for key in (origin := _pointer(step.get("from"))):
            value = (
                dict(zip(map(str, count()), value, strict=False)).get(key)
                if isinstance(value, list)
                else dig(value, key)
            )
        data = _set(data, origin, None, "remove") if operation == "move" else data
    return data if operation == "test" else _set(data, _pointer(step["path"]), value, operation)


def _pointer(text: Any) -> list[str]:
    return [key.replace("~1", "/").replace("~0", "~") for key in str(text).split("/")[1:]]


def _set(data: Any, keys: list[str], value: Any, operation: str) -> Any:
    if not keys or not isinstance(data, dict | list):
        return data
    key, rest = keys[0], keys[1:]
    if isinstance(data, dict):
        new = _set(data.get(key, {}), rest, value, operation) if rest else value
        return {k: v for k, v in {**data, key: new}.items() if v is not None or k != key}
    index = int(key) if key.isdecimal() and len(key) < 10 else len(data)
    before, after = data[:index], data[index:]
    if rest:
        return [*before, *(_set(item, rest, value, operation) for item in after[:1]), *after[1:]]
    return [
        *before,
        *([] if operation == "remove" else [value]),
        *after[operation in ("remove", "replace") :],
    ]


def _merge_patch(data: Any, patch: Any) -> Any:
    if not isinstance(patch, dict):
        return patch
    result = dict(data) if isinstance(data, dict) and patch.get("$patch") != "replace" else {}
    for key, value in patch.items():
        if value is None or dig(value, "$patch") == "delete":
            result.pop(key, None)
        elif key in ("containers", "initContainers") and isinstance(value, list):
            merged = _merge_patch(_by_name(result.get(key)), _by_name(value))
            result[key] = list(merged.values())
        elif key != "$patch":
            result[key] = _merge_patch(result.get(key), value)
    return result


def _by_name(containers: Any) -> Object:
    listed = containers if isinstance(containers, list) else ()
    return {str(each["name"]): each for each in listed if dig(each, "name")}
