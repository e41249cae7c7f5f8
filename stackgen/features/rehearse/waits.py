"""Spare releases the waits that tell a rehearsal nothing.

helm-controller looks at a release's objects and hooks every five seconds, and simulated pods are up in a
fraction of one. Helm's legacy way watches hooks, and looks at the rest every two seconds.
"""

from __future__ import annotations

from collections.abc import Iterable

from stackgen.base.tree import dig, walk
from stackgen.deep.content.contents import Item, defined_kind
from stackgen.features.rehearse.change import Change
from stackgen.features.rehearse.delivery import Addons
from stackgen.features.rehearse.hooks import events_of, is_removed, runs_on
from stackgen.model.plan import Object

LEGACY = {"waitStrategy": {"name": "legacy"}}
NO_WAIT = {"install": {"disableWait": True}}
NO_HOOKS = {"install": {"disableWait": True, "disableHooks": True}}


def shorten_waits(change: Change, old: Addons, new: Addons, flux_crds: Iterable[Object]) -> None:
    """Sets both sides' shortcuts. An unchanged addon's are the same on both, so that they are no change."""
    legacy = LEGACY if any(map(_has_strategies, flux_crds)) else {}  # before Flux 2.8 there is no other
    for side in (old, new):
        for (name, owner), items in side.held.items():
            contents = side.contents[name]
            if owner not in contents.packages or not _may_hurry(contents.owners[owner], items):
                continue
            is_base = side is old or name not in change.changed
            side.shortcuts[owner] = legacy | (_installation(items) if is_base else {})


def _installation(items: list[Item]) -> Object:
    """Returns what a base's installation may skip. Hooks that do run need the wait, or they are polled."""
    if not any(runs_on(item, "install") for item in items):
        return NO_WAIT
    return NO_HOOKS if all(_leaves_no_trace(item) for item in items if item.is_hook) else {}


def _leaves_no_trace(hook: Item) -> bool:
    """Tells whether an installation may skip a hook: it leaves nothing, and no upgrade runs it too."""
    return "install" not in events_of(hook) or (is_removed(hook) and "upgrade" not in events_of(hook))


def _has_strategies(crd: Object) -> bool:
    is_release = defined_kind(crd)[1] == "HelmRelease"
    return is_release and any(path[-1:] == ("waitStrategy",) for path, _ in walk(crd))


def _may_hurry(release: Object, items: list[Item]) -> bool:
    """Tells whether the legacy way, or the rehearsal's own look at the workloads, ends as Flux's would.

    The former knows no expressions, never finds a finished Pod ready, and misses a Job that has gone. Neither
    waits, as Flux does, until a DaemonSet with `OnDelete` has new pods.
    """
    if dig(release, "spec", "waitStrategy") or dig(release, "spec", "healthCheckExprs"):
        return False
    return not any(
        (item.kind == ("", "Pod") and not item.is_hook)
        or (item.kind == ("batch", "Job") and _is_brief(item))
        or (
            item.kind == ("apps", "DaemonSet")
            and dig(item.data, "spec", "updateStrategy", "type") == "OnDelete"
        )
        for item in items
    )


def _is_brief(job: Item) -> bool:
    seconds = dig(job.data, "spec", "ttlSecondsAfterFinished")
    return seconds is not None and (seconds == 0 or not job.is_hook)
