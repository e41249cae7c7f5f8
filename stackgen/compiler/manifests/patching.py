"""Which objects a kustomize patch selects, and what it does to their maps.

Lists are replaced or left alone: only names, and fields such as a release's, are read from the result.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from stackgen.base import limits
from stackgen.base.errors import InputError, Mark
from stackgen.base.patterns import whole_match
from stackgen.base.selector import parse_selector
from stackgen.base.tree import as_text, derive, dig
from stackgen.compiler.manifests.kinds import is_cluster_scoped
from stackgen.model.plan import Object, Resource, identify
from stackgen.yamlio.tally import too_deep


def changed(resource: Resource, data: Object) -> Resource:
    """Returns the resource with new data. If that renames it, it keeps its former identity too."""
    before = identify(resource.data)
    former = resource.former if identify(data) == before else (*resource.former, before)
    return replace(resource, data=data, former=former)


def with_metadata(resource: Resource, **fields: Any) -> Resource:
    return changed(
        resource,
        derive({**resource.data, "metadata": {**resource.data["metadata"], **fields}}, resource.data),
    )


def apply_patch(
    resources: list[Resource],
    documents: list[Any],
    target: Object | None,
    mark: Mark | None,
    options: Any = None,
) -> tuple[list[Resource], list[bool]]:
    """Returns the patched objects, and for each document of the patch whether it matched any."""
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
        chosen = [selects(target, r, mark) if target else _names(patch, r) for r in resources]
        matched.append(any(chosen))
        patched = (
            _patched(r, patch, options) if hit else r for r, hit in zip(resources, chosen, strict=True)
        )
        resources = [resource for resource in patched if resource]
    return resources, matched


def selects(target: Object, resource: Resource, mark: Mark | None) -> bool:
    """Tells whether a patch's `target` selects the resource, by its present or its original name."""
    data = resource.data
    identities = (identify(data), *resource.former[:1])
    candidates = {
        "group": [identities[0].group],
        "version": [data["apiVersion"].rpartition("/")[2]],
        "kind": [data["kind"]],
        "name": [identity.name for identity in identities],
        "namespace": [] if is_cluster_scoped(data) else [i.namespace or "default" for i in identities],
    }
    try:
        for key, values in candidates.items():
            if target.get(key) and not _matches(as_text(target[key]), values):
                return False
        return all(
            parse_selector(str(target.get(f"{key}Selector") or "")).matches(
                dig(data, "metadata", f"{key}s") or {}
            )
            for key in ("label", "annotation")
        )
    except InputError as error:
        raise error.at(mark) from None


def _matches(pattern: str, values: list[str]) -> bool:
    try:
        return any(map(whole_match(pattern), values))
    except InputError as error:
        hint = "a target's fields are regular expressions, as Go reads them"
        raise InputError(f"invalid target: {error}", hint=hint) from None


def _names(patch: Any, resource: Resource) -> bool:
    """Tells whether a patch without a target names this resource."""
    if patch.get("apiVersion") != resource.data["apiVersion"] or patch.get("kind") != resource.data["kind"]:
        return False
    wanted = identify(patch)
    return any(
        identity.name == wanted.name
        and (is_cluster_scoped(patch) or (identity.namespace or "default") == (wanted.namespace or "default"))
        for identity in (identify(resource.data), *resource.former)
    )


def _patched(resource: Resource, patch: Any, options: Any) -> Resource | None:
    data = resource.data
    if isinstance(patch, list):
        for step in patch:
            keys = [key.replace("~1", "/").replace("~0", "~") for key in str(step["path"]).split("/")[1:]]
            if step["op"] in ("add", "replace", "remove") and keys:
                data = _set(data, keys, step.get("value"))
    elif patch.get("$patch") == "delete":
        return None
    else:
        metadata = {key: dig(patch, "metadata", key) for key in ("labels", "annotations")}
        metadata["name"] = dig(options, "allowNameChange") and dig(patch, "metadata", "name")
        fixed = ("apiVersion",) if dig(options, "allowKindChange") else ("apiVersion", "kind")
        body = {key: value for key, value in patch.items() if key not in fixed}
        data = _merge_patch(
            data, {**body, "metadata": {key: value for key, value in metadata.items() if value}}
        )
    resource = replace(resource, patched=True)
    return changed(resource, data) if dig(data, "metadata", "name") and data.get("kind") else resource


def _set(data: Any, keys: list[str], value: Any) -> Any:
    if not isinstance(data, dict):
        return data
    new = _set(data.get(keys[0], {}), keys[1:], value) if keys[1:] else value
    return {k: v for k, v in {**data, keys[0]: new}.items() if v is not None or k != keys[0]}


def _merge_patch(data: Any, patch: Any) -> Any:
    if not isinstance(patch, dict):
        return patch
    result = dict(data) if isinstance(data, dict) and patch.get("$patch") != "replace" else {}
    for key, value in patch.items():
        if value is None or dig(value, "$patch") == "delete":
            result.pop(key, None)
        elif key != "$patch":
            result[key] = _merge_patch(result.get(key), value)
    return result
