"""What Flux does when an addon's Kustomization is deleted, or what it holds is renamed, moved or dropped."""

from __future__ import annotations

from collections.abc import Iterator

from stackgen.base.errors import join_names
from stackgen.model.plan import Identity
from stackgen.output.state.cluster_state import AddonState

_HOLD_DATA = {
    ("apiextensions.k8s.io", "CustomResourceDefinition"): "and Kubernetes deletes all its instances",
    ("", "Namespace"): "and Kubernetes deletes everything in it",
    ("cluster.x-k8s.io", "Cluster"): "and Cluster API destroys the cluster",
    ("", "PersistentVolumeClaim"): "and its data may go with it",
}
_RELEASE_NAMES = {
    "name": "release name",
    "targetNamespace": "target namespace",
    "storageNamespace": "storage namespace",
    "chart": "chart",
}
_RELEASE = "helm.toolkit.fluxcd.io/HelmRelease"
_KUSTOMIZATION = "kustomize.toolkit.fluxcd.io/Kustomization"
_LEFT = "it is left running, unmanaged"


def replaced(addon: AddonState) -> str:
    if addon.get("orphan"):
        return "the new one takes over, provided that the protection has reached the cluster"
    return f"as the old one is deleted, {deletion_effect(addon)}; then the new one applies the addon again"


def deletion_effect(addon: AddonState) -> str:
    """What deleting the addon's Kustomization does."""
    if addon.get("orphan"):
        return f"{_LEFT}, provided that the protection has reached the cluster"
    effect = "Flux uninstalls it"
    kept = set(addon.get("unpruned", ()))
    stays = [
        r.get("suspended") or f"{_RELEASE}/{name}" in kept for name, r in addon.get("releases", {}).items()
    ]
    stays += [
        n.get("kept") or f"{_KUSTOMIZATION}/{name}" in kept for name, n in addon.get("nested", {}).items()
    ]
    if stays and all(stays):
        effect = f"the {'paused ' if addon.get('paused') else ''}release is left running, unmanaged"
        if addon.get("appliedBy") in addon.get("nested", {}):  # which stays, and they with it
            return effect
        effect += "; Flux deletes the manifests" if addon.get("objects") else ""
    doomed = (_identity(text) for text in addon.get("objects", ()) if text not in kept)
    data = [str(identity) for identity in doomed if identity[:2] in _HOLD_DATA]
    return f"{effect}, including {join_names(data)}" if data else effect


def _identity(text: str) -> Identity:
    return Identity(*[*text.split("/", 3), "", "", ""][:4])


def addon_changes(before: AddonState, after: AddonState) -> Iterator[tuple[str, str]]:
    kept = set(before.get("unpruned", ()))
    if before["kustomization"] != after["kustomization"]:
        yield f"Kustomization {before['kustomization']} becomes {after['kustomization']}", replaced(before)
    else:
        yield from _aimed_elsewhere(
            f"Kustomization {before['kustomization']}", before.get("remote"), after.get("remote")
        )
    if before.get("origin") != after.get("origin"):
        yield (
            f"the Kustomization now reads {after.get('origin', 'its own folder')}",
            "Flux prunes what is not there",
        )
    yield from _moves("the addon's objects", before.get("placement", ""), after.get("placement", ""))
    yield from _release_changes(before, after, kept)
    for name, nested in before.get("nested", {}).items():
        if now := after.get("nested", {}).get(name):
            yield from _moves(f"the objects of {name}", nested["placement"], now["placement"])
            yield from _aimed_elsewhere(f"Kustomization {name}", nested.get("remote"), now.get("remote"))
        elif name != before.get("appliedBy"):  # its objects are judged one by one
            left = nested.get("kept") or f"{_KUSTOMIZATION}/{name}" in kept
            yield (
                f"Kustomization {name} is renamed or removed",
                _LEFT if left else "Flux deletes all it applied",
            )
    gone = [text for text in before.get("objects", ()) if text not in set(after.get("objects", ()))]
    old_namespace, namespace = before.get("namespace"), after.get("namespace")
    if old_namespace and namespace:
        yield from _moves("the manifests", f"namespace {old_namespace}", f"namespace {namespace}")
    for text in gone:
        identity = _identity(text)
        consequence = _HOLD_DATA.get(identity[:2])
        if text.startswith((_RELEASE, _KUSTOMIZATION)):
            continue
        if consequence:
            yield f"{identity} leaves the addon", _LEFT if text in kept else f"Flux deletes it, {consequence}"
        elif after.get("paused"):
            yield (
                f"{identity} leaves the paused addon",
                _LEFT if text in kept else "Flux deletes it, hand edits included",
            )


def _aimed_elsewhere(what: str, old: str | None, new: str | None) -> Iterator[tuple[str, str]]:
    if old != new:
        change = f"{what} is aimed at another cluster or kubeconfig"
        yield (
            change,
            "if that is another cluster, what it installed is left running, unmanaged, on the old one",
        )


def _moves(what: str, old: str, new: str) -> Iterator[tuple[str, str]]:
    if old != new:
        change = f"{what} move from {old or 'their own names'} to {new or 'their own names'}"
        yield change, "Flux deletes the old ones"


def _release_changes(before: AddonState, after: AddonState, kept: set[str]) -> Iterator[tuple[str, str]]:
    releases = after.get("releases", {})
    added = [name for name in releases if name not in before.get("releases", {})]
    for name, release in before.get("releases", {}).items():
        if name not in releases:
            change = f"becomes {added[0]}" if len(added) == 1 else "is renamed or removed"
            left = release.get("suspended") or f"{_RELEASE}/{name}" in kept
            effect = (
                "the release is left running, unmanaged"
                if left
                else f"Flux uninstalls release {release['name']}"
            )
            yield f"HelmRelease {name} {change}", effect
            continue
        old, new = dict(release), dict(releases[name])
        yield from _aimed_elsewhere(
            f"HelmRelease {name}", release.get("remote"), releases[name].get("remote")
        )
        for key, what in _RELEASE_NAMES.items():
            if old[key] != new[key] and not (key == "chart" and new.get("renamesChart")):
                when = ", once it is resumed" if new.get("suspended") else ""
                if key == "chart" and "/" in f"{old[key]}{new[key]}":  # only its source's name is known
                    when += ", if that chart has another name"
                change = f"the {what} of HelmRelease {name} changes from {old[key]} to {new[key]}"
                yield change, f"Flux uninstalls the release and installs it again{when}"
