"""What Flux does when an addon's Kustomization is deleted, or what it holds is renamed, moved or dropped."""

from __future__ import annotations

from collections.abc import Iterator

from stackgen.model.loss import Also, Cause, Change, Consequence, Effect
from stackgen.output.guard.objects import HOLD_DATA, identity_of
from stackgen.output.state.cluster_state import AddonState

Finding = tuple[Cause, Consequence]

_RELEASE_NAMES = {
    "name": "release name",
    "targetNamespace": "target namespace",
    "storageNamespace": "storage namespace",
    "chart": "chart",
}
_RELEASE = "helm.toolkit.fluxcd.io/HelmRelease"
_KUSTOMIZATION = "kustomize.toolkit.fluxcd.io/Kustomization"


def replacement_effect(addon: AddonState) -> Consequence:
    """Return what happens when another Kustomization takes the place of the addon's."""
    if addon.get("orphan"):
        return Consequence(Effect.TAKEN_OVER)
    deleted = deletion_effect(addon)
    return deleted._replace(also=deleted.also | Also.APPLIED_AGAIN)


def deletion_effect(addon: AddonState) -> Consequence:
    """Return what deleting the addon's Kustomization does."""
    if addon.get("orphan"):
        return Consequence(Effect.ORPHANED)
    effect, also = Effect.UNINSTALLED, Also.NOTHING
    kept = set(addon.get("unpruned", ()))
    stays = [
        r.get("suspended") or f"{_RELEASE}/{name}" in kept for name, r in addon.get("releases", {}).items()
    ]
    stays += [
        n.get("kept") or f"{_KUSTOMIZATION}/{name}" in kept for name, n in addon.get("nested", {}).items()
    ]
    if stays and all(stays):
        effect = Effect.PAUSED_RELEASE_LEFT if addon.get("paused") else Effect.RELEASE_LEFT
        if addon.get("appliedBy") in addon.get("nested", {}):  # which stays, and the manifests with it
            return Consequence(effect)
        also = Also.MANIFESTS_DELETED if addon.get("objects") else also
    doomed = (identity_of(text) for text in addon.get("objects", ()) if text not in kept)
    return Consequence(effect, also, tuple(str(each) for each in doomed if each[:2] in HOLD_DATA))


def addon_changes(before: AddonState, after: AddonState) -> Iterator[Finding]:
    """Yield what is lost within an addon that stays on its cluster, but for single manifests."""
    kept, kustomization = set(before.get("unpruned", ())), f"Kustomization {before['kustomization']}"
    if before["kustomization"] != after["kustomization"]:
        yield Cause(Change.RENAMED, kustomization, new=after["kustomization"]), replacement_effect(before)
    else:
        yield from _aimed_elsewhere(kustomization, before.get("remote"), after.get("remote"))
    if before["digest"] == after["digest"]:  # an older stackgen may have read the same files otherwise
        return
    if before.get("origin") != after.get("origin"):
        yield (
            Cause(Change.OTHER_SOURCE, new=after.get("origin", "its own folder")),
            Consequence(Effect.PRUNED),
        )
    yield from _moves("the addon's objects", before.get("placement", ""), after.get("placement", ""))
    yield from _release_changes(before, after, kept)
    yield from _nested_changes(before, after, kept)
    if (old := before.get("namespace")) and (new := after.get("namespace")):
        yield from _moves("the manifests", f"namespace {old}", f"namespace {new}")


def _aimed_elsewhere(subject: str, old: str | None, new: str | None) -> Iterator[Finding]:
    if old != new:
        yield Cause(Change.OTHER_KUBECONFIG, subject), Consequence(Effect.LEFT_ON_OLD_CLUSTER)


def _moves(subject: str, old: str, new: str) -> Iterator[Finding]:
    if old != new:
        cause = Cause(Change.MOVED, subject, old or "their own names", new or "their own names")
        yield cause, Consequence(Effect.OLD_OBJECTS_DELETED)


def _release_changes(before: AddonState, after: AddonState, kept: set[str]) -> Iterator[Finding]:
    releases = after.get("releases", {})
    added = [name for name in releases if name not in before.get("releases", {})]
    now = after.get("charts", {})
    dropped = {chart["release"] for key, chart in before.get("charts", {}).items() if key not in now}
    for name, release in before.get("releases", {}).items():
        subject = f"HelmRelease {name}"
        if name not in releases:
            cause = (
                Cause(Change.RENAMED, subject, new=added[0])
                if len(added) == 1 and name not in dropped
                else Cause(Change.REMOVED, subject)
            )
            if release.get("suspended") or f"{_RELEASE}/{name}" in kept:
                yield cause, Consequence(Effect.RELEASE_LEFT)
            else:
                yield cause, Consequence(Effect.RELEASE_UNINSTALLED, objects=(release["name"],))
            continue
        old, new = dict(release), dict(releases[name])
        yield from _aimed_elsewhere(subject, release.get("remote"), releases[name].get("remote"))
        for key, field in _RELEASE_NAMES.items():
            if old[key] != new[key] and not (key == "chart" and new.get("renamesChart")):
                also = Also.ONCE_RESUMED if new.get("suspended") else Also.NOTHING
                if key == "chart" and "/" in f"{old[key]}{new[key]}":  # only its source's name is known
                    also |= Also.IF_CHART_RENAMED
                cause = Cause(Change.RELEASE_FIELD, f"{field} of {subject}", str(old[key]), str(new[key]))
                yield cause, Consequence(Effect.RELEASE_REINSTALLED, also)


def _nested_changes(before: AddonState, after: AddonState, kept: set[str]) -> Iterator[Finding]:
    for name, nested in before.get("nested", {}).items():
        if now := after.get("nested", {}).get(name):
            yield from _moves(f"the objects of {name}", nested["placement"], now["placement"])
            yield from _aimed_elsewhere(f"Kustomization {name}", nested.get("remote"), now.get("remote"))
        elif name != before.get("appliedBy"):  # that one's objects are judged one by one
            left = nested.get("kept") or f"{_KUSTOMIZATION}/{name}" in kept
            effect = Effect.LEFT_RUNNING if left else Effect.ALL_APPLIED_DELETED
            yield Cause(Change.REMOVED, f"Kustomization {name}"), Consequence(effect)
