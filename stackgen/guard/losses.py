"""What a change takes from a cluster, and what Flux will really do about it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from stackgen.errors import some
from stackgen.model.memory import AddonMemory, Memory
from stackgen.model.plan import ClusterPlan, Identity

_HOLD_DATA = {
    ("apiextensions.k8s.io", "CustomResourceDefinition"): "and Kubernetes deletes all its instances",
    ("", "Namespace"): "and Kubernetes deletes everything in it",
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


@dataclass(frozen=True)
class Loss:
    cluster: str
    addon: str  # `*` for the cluster as a whole
    change: str
    effect: str
    consented: bool = False  # by a new `enabled: false`

    @property
    def target(self) -> str:
        return f"{self.cluster}/{self.addon}"


def cluster_losses(cluster: str, old: Memory) -> list[Loss]:
    """The cluster left the inventory."""
    effect = f"its source fails and nothing is pruned, so {_LEFT}"
    return [
        Loss(cluster, addon, "the cluster is gone from the inventory", effect)
        for addon in old["addons"] or ["*"]
    ]


def find_losses(old: Memory, new: Memory, plan: ClusterPlan) -> list[Loss]:
    cluster = plan.cluster.name
    losses = []
    if old["root"] != new["root"]:
        change = f"the root Kustomization {old['root']} becomes {new['root']}"
        losses.append(
            Loss(cluster, "*", change, "addons wait for the new root until sync.yaml is applied again")
        )
    for name, before in old["addons"].items():
        after = new["addons"].get(name)
        if after is None:
            losses.append(_removal(name, before, plan))
        elif after != before:
            losses += [Loss(cluster, name, change, effect) for change, effect in _changes(before, after)]
    return losses


def _removal(name: str, before: AddonMemory, plan: ClusterPlan) -> Loss:
    deciding = plan.switched_off.get(name, [])
    asked = _newly_written(
        deciding, before.get("disabledBy", []), plan.switches.get(name, []), plan.cluster.layer.title
    )
    change = "the addon is no longer on the cluster"
    if asked:
        change = (
            "the protected addon is switched off" if before.get("protect") else "the addon is switched off"
        )
    elif deciding:
        change = f"the cluster now falls under an older `enabled: false` ({deciding[0]})"
    return Loss(plan.cluster.name, name, change, _fate(before), asked and not before.get("protect"))


def _newly_written(deciding: list[str], before: list[str], now: list[str], own: str) -> bool:
    """If an older `enabled: false` has vanished, a new one may be the same line under another name."""
    if own in deciding:
        return True
    return set(before) <= set(now) and any(layer not in before for layer in deciding)


def _fate(addon: AddonMemory) -> str:
    """What deleting the addon's Kustomization does."""
    if addon.get("orphan"):
        return f"{_LEFT}, provided that the protection has reached the cluster"
    effect = "Flux uninstalls it"
    kept = set(addon.get("unpruned", ()))
    if addon.get("paused") and (addon.get("releases") or addon.get("nested")):
        effect = "the paused release is left running, unmanaged"
        effect += "; Flux deletes the manifests" if addon.get("objects") else ""
    data = [
        str(i)
        for text in addon.get("objects", ())
        if text not in kept and (i := _identity(text))[:2] in _HOLD_DATA
    ]
    return f"{effect}, including {some(data)}" if data else effect


def _identity(text: str) -> Identity:
    return Identity(*[*text.split("/", 3), "", "", ""][:4])


def _changes(before: AddonMemory, after: AddonMemory) -> Iterator[tuple[str, str]]:
    kept = set(before.get("unpruned", ()))
    if before["kustomization"] != after["kustomization"]:
        effect = "Flux uninstalls the addon and installs it again"
        if before.get("orphan"):
            effect = "the new one takes over, provided that the protection has reached the cluster"
        yield f"Kustomization {before['kustomization']} becomes {after['kustomization']}", effect
    yield from _release_changes(before, after, kept)
    for name, nested in before.get("nested", {}).items():
        now = after.get("nested", {}).get(name)
        if now is None:
            left = nested.get("kept") or f"{_KUSTOMIZATION}/{name}" in kept
            yield (
                f"Kustomization {name} is renamed or removed",
                _LEFT if left else "Flux deletes everything it applied",
            )
        elif now["targetNamespace"] != nested["targetNamespace"]:
            move = f"{nested['targetNamespace'] or 'none'} to {now['targetNamespace'] or 'none'}"
            yield (
                f"the target namespace of {name} changes from {move}",
                "Flux deletes the objects in the old one",
            )
    gone = [text for text in before.get("objects", ()) if text not in set(after.get("objects", ()))]
    old_namespace, namespace = before.get("namespace"), after.get("namespace")
    if old_namespace and namespace and old_namespace != namespace:
        yield (
            f"the manifests move from namespace {old_namespace} to {namespace}",
            "Flux deletes the objects in the old one",
        )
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


def _release_changes(before: AddonMemory, after: AddonMemory, kept: set[str]) -> Iterator[tuple[str, str]]:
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
        for key, what in _RELEASE_NAMES.items():
            if old[key] != new[key]:
                when = ", once it is resumed" if new.get("suspended") else ""
                change = f"the {what} of HelmRelease {name} changes from {old[key]} to {new[key]}"
                yield change, f"Flux uninstalls the release and installs it again{when}"
