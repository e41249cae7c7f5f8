"""The objects of an addon that come, go and change, without the noise."""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Iterator, Set
from dataclasses import dataclass, field
from typing import Any

from stackgen.base.errors import count, join_names
from stackgen.base.tree import ABSENT, Step, dig, dotted
from stackgen.compiler.manifests.workloads import is_workload
from stackgen.deep.content.contents import Contents, Item, Kind, is_crd
from stackgen.deep.content.fates import is_kept, is_surely_kept
from stackgen.features.deep.checks.alerts import RULES, rule_changes, without_rules
from stackgen.features.deep.checks.pods import ROLLING, gained_privileges, restart_note
from stackgen.model.kubernetes_apis import is_built_in
from stackgen.model.masking import masked
from stackgen.model.plan import Identity
from stackgen.output.diff.changes import OPAQUE, FieldChange, Flag
from stackgen.output.diff.fields import differences, shown

Path = tuple[Step, ...]

_VERSION_LABELS = ("helm.sh/chart", "chart", "app.kubernetes.io/version", "version")
_CHECKSUM = re.compile("checksum|hash", re.I)
_NAMING = ("name", "alert", "record", "mountPath")
_NOISE_AS_REASON = {
    "version label": "a version label",
    "checksum": "a checksum",
    "random value": "a random value, unless the chart looks up the old one",
}
_OPERAND_IMAGES = (("spec", "image"), ("spec", "imageName"))
_KEEPING = ("helm.sh/resource-policy", "kustomize.toolkit.fluxcd.io/prune")
_MANY = 3  # objects with the same change are told together
_LONG = 2000  # characters; such text is a document of its own


@dataclass
class ObjectChanges:
    """What changes among one addon's objects."""

    fields: list[FieldChange] = field(default_factory=list)
    flags: list[Flag] = field(default_factory=list)
    folded: Counter[str] = field(default_factory=Counter)  # the changes that are not shown, by their sort


def object_changes(old: Contents, new: Contents, again: Contents | None, scoped: Set[Kind]) -> ObjectChanges:
    """Compares an addon's objects. What differs from a second build, `again`, is made up by the chart."""
    before, after, twin = (_by_identity(each, scoped) for each in (old, new, again or new))
    result, changed = ObjectChanges(), list[FieldChange]()
    rules = {x for x in before.keys() & after if after[x].kind == RULES and before[x].data != after[x].data}
    for identity, item in sorted(after.items(), key=_by_weight):
        was = before[identity].data if identity in before else None
        if was == item.data:
            continue
        result.flags += [Flag("privilege", f"{identity}: {x}") for x in gained_privileges(was, item.data)]
        if was is None:
            result.fields.append(FieldChange(_subject(identity, item), "", None, "{}"))
        elif identity in rules and len(rules) >= _MANY:
            rest = item._replace(data=without_rules(item.data))
            changed += _changes(identity, without_rules(was), rest, rest.data, result)
            changed += rule_changes(str(identity), was, item.data, result.folded)
        else:
            changed += _changes(identity, was, item, twin.get(identity, item).data, result)
    for identity, item in sorted(before.items(), key=_by_weight):
        if identity not in after and item.owner not in new.unseen:
            verb = "stays" if is_surely_kept(item, old) else "may stay"
            stays = f" (it {verb} in the cluster)" if is_kept(item) and not item.is_hook else ""
            result.fields.append(FieldChange(_subject(identity, item) + stays, "", "{}", None))
    result.fields += _together(changed)
    return result


def _by_identity(contents: Contents, scoped: Set[Kind]) -> dict[Identity, Item]:
    """Returns an addon's objects, but for its own Flux objects, which the plan shows anyway."""
    items = (x for x in contents.items if x.owner or not x.kind[0].endswith(".toolkit.fluxcd.io"))
    return {item.identity(scoped): item for item in items}


def _by_weight(entry: tuple[Identity, Item]) -> tuple[object, ...]:
    """Sorts workloads first, and last the kinds that hold documents."""
    identity, item = entry
    bulky = is_crd(item.data) or identity.kind in ("ConfigMap", "PrometheusRule")
    return item.is_hook, not is_workload(item.data), bulky, identity[1:]


def _subject(identity: Identity, item: Item) -> str:
    return f"{identity} (a hook)" if item.is_hook else str(identity)


def _changes(identity: Identity, was: Any, item: Item, twin: Any, result: ObjectChanges) -> list[FieldChange]:
    subject = _subject(identity, item)
    if is_crd(item.data):
        outlines = (_outline(each) for each in (was, item.data))
        listed = [FieldChange(subject, dotted(at), *map(_json, both)) for at, *both in differences(*outlines)]
        return listed or [FieldChange(f"{subject}: its schema", "spec", *OPAQUE)] * (
            was.get("spec") != item.data.get("spec")
        )
    old, new = _keyed(was), _keyed(item.data)
    made_up = {path for path, _, _ in differences(new, _keyed(twin))} if twin is not item.data else set()
    hidden = _keyed(masked(was)), _keyed(masked(item.data))
    listed, reasons, slight = [], list[str](), list[str]()
    for path, before, after in differences(old, new):
        noise = "random value" if path in made_up else _noise(path, before, after)
        if path[:2] == ("spec", "template"):
            (slight if noise else reasons).append(_NOISE_AS_REASON[noise] if noise else _reason(path))
        elif path in _OPERAND_IMAGES and not is_built_in(identity.group):
            result.flags.append(Flag("restart", f"{identity}, through its operator: image"))
        if noise:
            result.folded[noise] += 1
        elif path[:1] != ("sops",):
            values = shown(hidden[0], path, before), shown(hidden[1], path, after)
            is_document = all(isinstance(each, str) and len(each) > _LONG for each in (before, after))
            whole = FieldChange(f"{subject}: its long text", str(path[0]), *OPAQUE)
            listed.append(whole if is_document else FieldChange(subject, dotted(path), *values))
    if (
        item.kind in ROLLING
        and not item.is_hook
        and dig(was, "spec", "template") != dig(item.data, "spec", "template")
    ):
        how = restart_note(was, item.data)
        why = join_names(list(dict.fromkeys(reasons or slight or ["the order of a list"])), 4)
        result.flags += [Flag("restart", f"{identity}{how and ', '}{how}: {why}")] if how is not None else []
    return list(dict.fromkeys(listed))


def _outline(crd: Any) -> Any:
    """Returns what matters of a CRD at a glance. Unsafe changes to its schema have their own section."""
    versions = dig(crd, "spec", "versions")
    listed = [each for each in versions if isinstance(each, dict)] if isinstance(versions, list) else []
    keeping = {key: dig(crd, "metadata", "annotations", key) or ABSENT for key in _KEEPING}
    roles = {key: [x.get("name") for x in listed if x.get(key)] for key in ("served", "storage")}
    return {**roles, "metadata": {"annotations": keeping}}


def _json(value: Any) -> str | None:
    return None if value is ABSENT else json.dumps(value)


def _keyed(node: Any) -> Any:
    """Turns each list of named entries into a map, so that an entry is compared with the one of its name."""
    if isinstance(node, dict):
        return {key: _keyed(value) for key, value in node.items() if value is not None}
    if not isinstance(node, list):
        return node
    names = [next((x[key] for key in _NAMING if isinstance(dig(x, key), str)), None) for x in node]
    if not node or None in names:
        return [*map(_keyed, node)]
    seen, keyed = Counter[str](), {}
    for name, entry in zip(map(str, names), node, strict=True):
        seen[name] += 1
        rest = {key: value for key, value in entry.items() if key not in _NAMING or value != name}
        keyed[name if seen[name] == 1 else f"{name}#{seen[name]}"] = _keyed(rest)
    return keyed


def _noise(path: Path, old: Any, new: Any) -> str:
    if ABSENT in (old, new) or "selector" in path or "volumeClaimTemplates" in path:
        return ""
    if path[-2:-1] == ("labels",) and path[-1] in _VERSION_LABELS:
        return "version label"
    is_checksum = path[:4] == ("spec", "template", "metadata", "annotations") and _CHECKSUM.search(
        str(path[-1])
    )
    return "checksum" if is_checksum else ""


def _reason(path: Path) -> str:
    """Names the part of a pod template that a path is in, such as `image` or `volumes`."""
    in_container = path[3:4] in (("containers",), ("initContainers",)) and path[5:]
    return str(path[5] if in_container else path[:4][-1])


def _together(changes: list[FieldChange]) -> Iterator[FieldChange]:
    """Yields the changes, with one entry for a change that many objects share."""
    alike: dict[tuple[object, ...], list[str]] = {}
    for change in changes:
        alike.setdefault(change[1:], []).append(change.subject)
    shared = []
    for change in changes:
        subjects = list(dict.fromkeys(alike[change[1:]]))
        if len(subjects) < _MANY:
            yield change
        elif change.subject == subjects[0]:
            shared.append(change._replace(subject=_all_of(subjects)))
    yield from sorted(dict.fromkeys(shared), key=lambda change: change.subject)


def _all_of(subjects: list[str]) -> str:
    names = [subject.partition(": ")[0] for subject in subjects]
    part = subjects[0].partition(": ")[2].replace("its", "their", 1)
    return f"{count(len(names), 'object')} ({join_names(names, 2)}){part and ': '}{part}"
