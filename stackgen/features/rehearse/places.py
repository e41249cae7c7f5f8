"""The line of the inputs that most likely led to a failure."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from stackgen.base.errors import Mark, join_names
from stackgen.base.tree import Step, as_text, dig, locate, walk
from stackgen.deep.content.contents import Contents
from stackgen.features.rehearse.change import Change
from stackgen.features.rehearse.result import Failure
from stackgen.model.plan import AddonPlan, Object, identify

_DECLARE = "if the cluster has it from elsewhere, declare it under `rehearsal.objects`"
_HINTS = {
    r"no PriorityClass|(?:RuntimeClass|serviceaccount|namespaces) \S+ not found": _DECLARE,
    r"no matches for kind": "check it; if an operator registers it, put its CRD under `rehearsal.objects`",
    r"cannot \w+ resource": "give the account the right; one from elsewhere goes under `rehearsal.objects`",
    r"nodes are available": "if the cluster has a node that fits, declare its nodes under `rehearsal.nodes`",
    r"not in the valid range": "if the address is right, give the cluster's range in `rehearsal.serviceCIDR`",
    r"violates PodSecurity": "change the pods, or the level in `namespaceMetadata`",
    r"already allocated": "another Service has it; a renamed one keeps it until the new one exists",
}
# A whole template, as the server quotes it.
_DUMP = re.compile(r"(?<=Invalid value: )[\w.&]*\{.{200,}?\}(?=: [a-z`])")


class _Edit(NamedTuple):
    mark: Mark | None
    words: list[str]  # its keys and value, the most telling first


def placed(failure: Failure, change: Change, old: Mapping[str, Contents]) -> Failure:
    """Gives a failure a hint, and the place of the edited value that has most in common with its words."""
    hint = failure.hint or next(
        (x for pattern, x in _HINTS.items() if re.search(pattern, failure.message)), ""
    )
    if failure.addon and failure.addon not in change.changed and not (failure.in_base or failure.warning):
        hint = f"this addon is unchanged, so look at the change to {join_names(change.changed, 5)}"
    said = _plain(f"{failure.subject} {failure.message}")
    failure = failure._replace(message=_DUMP.sub("{…}", failure.message))
    addons = change.built.plan.addons
    if not (addon := addons.get(failure.addon)):
        edits = [edit for each in addons.values() for edit in _namespace_edits(each, change)]
        return failure._replace(mark=next((edit.mark for edit in edits), None), hint=hint)
    before = {x.identity(): x.data for x in old.get(addon.name, Contents()).items if not x.owner}
    edits = [*_edits(addon, change, before, failure.subject)]
    for each in addons.values() if "PodSecurity" in failure.message else ():
        edits += [
            x for x in _namespace_edits(each, change) if each.namespace in change.namespaces_of(addon.name)
        ]

    def score(edit: _Edit) -> float:
        return sum(
            1 / rank for rank, word in enumerate(map(_plain, edit.words), 2) if word[2:] and word in said
        )

    best = max((edit for edit in edits if edit.mark), key=score, default=None)
    is_bump = _version(change.old.kustomizations.get(addon.name)) != _version(
        change.new.kustomizations[addon.name]
    )
    if best and (score(best) or not is_bump):
        return failure._replace(mark=best.mark, hint=hint)
    return failure._replace(mark=_fallback(addon, change, failure.subject), hint=hint)


def _plain(text: str) -> str:
    return re.sub(r"[^a-z0-9]", "", text.lower())


def _version(kustomization: Object | None) -> object:
    return dig(kustomization, "metadata", "annotations")


def _edits(addon: AddonPlan, change: Change, before: Mapping[Any, Object], subject: str) -> Iterator[_Edit]:
    rendered = change.built.rendered.addons[addon.name]
    for resource in (x for x in rendered.applied if not x.made and str(identify(x.data)) == subject):
        yield from _differences(resource.data, before.get(identify(resource.data)))
        return
    for plan, release in zip(addon.releases, rendered.releases, strict=False):
        earlier = before.get(identify(release))
        yield from _differences(plan.values, dig(earlier, "spec", "values"))
        if dig(earlier, "spec", "postRenderers") != dig(release, "spec", "postRenderers"):
            yield from _differences({"patches": plan.settings.get("patches")}, None)


def _namespace_edits(addon: AddonPlan, change: Change) -> Iterator[_Edit]:
    earlier = dig(change.old.namespaces, addon.namespace or "", "metadata")
    return _differences(addon.settings.get("namespaceMetadata"), earlier)


def _differences(new: Any, old: Any) -> Iterator[_Edit]:
    """Yields an edit for each value that is new or differs."""
    earlier = dict(walk(old))
    for path, value in walk(new):
        if path and not isinstance(value, dict | list) and (path not in earlier or earlier[path] != value):
            yield _Edit(locate(new, *path), [as_text(value), *_keys(path)])


def _keys(path: tuple[Step, ...]) -> list[str]:
    return [step.removesuffix("s").removesuffix("Name") for step in reversed(path) if isinstance(step, str)]


def _fallback(addon: AddonPlan, change: Change, subject: str) -> Mark:
    """Returns the object's own place, or else that of the addon's chart or source."""
    for resource in change.built.rendered.addons[addon.name].applied:
        if not resource.made and resource.mark and str(identify(resource.data)) == subject:
            return resource.mark
    return addon.at("chart", "version") if addon.spec.chart else addon.at("source")
