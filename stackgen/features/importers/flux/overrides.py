"""The least `flux` override that turns what stackgen would write into the old object."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from stackgen.base.tree import ABSENT, UNSET, dig
from stackgen.compiler.flux.schema import has_field
from stackgen.compiler.resolve.merge import merge
from stackgen.features.importers.flux.meaning import default_of, means_the_same
from stackgen.features.importers.flux.notes import markers
from stackgen.features.importers.flux.text import Brief
from stackgen.model.flux_versions import NEWEST, FluxVersion
from stackgen.model.plan import Object

VARIES = "varies"
"""A placeholder for a field whose value stackgen works out, so that it is always overridden."""

_METADATA = ("name", "namespace", "labels", "annotations")
# A house style, which later addons may share. `wait` and `prune` are left out: new addons should keep those.
_SHARED = {
    "kustomization": ("interval", "retryInterval", "timeout"),
    "helmRelease": ("interval", "timeout", "install", "upgrade", "rollback", "uninstall", "driftDetection"),
    "source": ("interval",),
}


@dataclass(frozen=True)
class Target:
    """An old object that stackgen will write, and what it would write if it were told nothing more."""

    old: Object
    metadata: Object
    spec: Object


def override(key: str, target: Target, defaults: Any) -> Object:
    """Returns the least entry under `flux.<key>` that makes stackgen write the old object.

    `defaults` is the fleet's, which is merged in first.
    """
    kind, shared = target.old["kind"], dig(defaults, key, "spec")
    if key == "source" and isinstance(shared, dict):
        shared = {name: value for name, value in shared.items() if has_field(kind, name, FluxVersion(NEWEST))}
    metadata = merge(target.metadata, dig(defaults, key, "metadata") or {})
    old = {name: value for name in _METADATA if (value := target.old["metadata"].get(name))}
    parts = {
        "metadata": _changes(metadata, old, None, ()),
        "spec": _changes(_merged(target.spec, shared or {}), target.old["spec"], target.old, ()),
    }
    return Brief({name: part for name, part in parts.items() if part})


def common_defaults(targets: Iterable[tuple[str, Target]]) -> Object:
    """Returns as `defaults` the overrides that most objects of a kind would otherwise repeat."""
    found: dict[str, list[Any]] = {key: [] for key in _SHARED}
    for key, target in targets:
        found[key].append(override(key, target, None).get("spec", {}))
    defaults = {}
    for key, specs in found.items():
        spec = {}
        for name in _SHARED[key]:
            values = [each[name] for each in specs if name in each and not markers(each[name])]
            for text, times in Counter(map(repr, values)).most_common(1):
                if times > max(1, len(specs) / 2):
                    spec[name] = next(value for value in values if repr(value) == text)
        if spec:
            defaults[key] = {"spec": spec}
    return defaults


def _merged(base: Any, over: Any) -> Any:
    """Merges like `merge`, which looks for `!unset` only in maps that were read from a file."""
    if not isinstance(over, dict) or type(over) not in (dict, Brief):
        return merge(base, over)
    merged = {key: _merged(dig(base, key) or ABSENT, value) for key, value in over.items()}
    result = {**(base if isinstance(base, dict) else {}), **merged}
    return {key: value for key, value in result.items() if value is not ABSENT} or ABSENT


def _changes(base: Object, wanted: Object, old: Object | None, path: tuple[str, ...]) -> Object:
    changes: Object = {}
    for key in {**wanted, **base}:
        have, want, at = base.get(key, ABSENT), wanted.get(key, ABSENT), (*path, key)
        if want is None:
            want = ABSENT
        if means_the_same(old, at, have, want) if old else have == want:
            continue
        if isinstance(have, dict) and isinstance(want, dict) and want:
            if inner := _changes(have, want, old, at):
                changes[key] = inner
        elif want is ABSENT or (want == {} and isinstance(have, dict)):
            spelt = default_of(old, at) if old and key in ("wait", "releaseName") else ABSENT
            changes[key] = UNSET if spelt is ABSENT else spelt
        else:
            changes[key] = want
    return changes
