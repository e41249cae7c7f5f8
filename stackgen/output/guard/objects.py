"""Single objects that an addon loses: which of them need consent, and what else goes with them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence

from stackgen.base.errors import join_names
from stackgen.model import layout
from stackgen.model.kubernetes_apis import is_built_in
from stackgen.model.loss import Also, Cause, Change, Consequence, Effect, Loss
from stackgen.model.plan import Identity
from stackgen.output.state.cluster_state import AddonState, ClusterState

Hazard = tuple[str, str, str]
"""An addon, why the order of a change matters, and what to do about it."""

NAMESPACE = "", "Namespace"
HOLD_DATA = {
    ("apiextensions.k8s.io", "CustomResourceDefinition"): Effect.INSTANCES_DELETED,
    NAMESPACE: Effect.CONTENTS_DELETED,
    ("cluster.x-k8s.io", "Cluster"): Effect.CLUSTER_DESTROYED,
    ("cluster.x-k8s.io", "MachineDeployment"): Effect.MACHINES_DELETED,
    ("cluster.x-k8s.io", "MachinePool"): Effect.MACHINES_DELETED,
    ("cluster.x-k8s.io", "MachineSet"): Effect.MACHINES_DELETED,
    ("controlplane.cluster.x-k8s.io", "KubeadmControlPlane"): Effect.MACHINES_DELETED,
    ("", "PersistentVolumeClaim"): Effect.DATA_DELETED,
    ("", "PersistentVolume"): Effect.DATA_DELETED,
    ("apps", "StatefulSet"): Effect.VOLUMES_ABANDONED,
}
_JUDGED_WHOLE = ("helm.toolkit.fluxcd.io/HelmRelease/", "kustomize.toolkit.fluxcd.io/Kustomization/")


def identity_of(text: str) -> Identity:
    """Parses an object's name as a cluster's state has it."""
    return Identity(*[*text.split("/", 3), "", "", ""][:4])


def deletion_of(
    identity: Identity, kinds: Sequence[str], *, balancer: bool, protected: bool
) -> Effect | None:
    """Returns what deleting an object does, or None if that needs no consent. `kinds` is `guard.kinds`."""
    if effect := HOLD_DATA.get(identity[:2]):
        return effect
    if balancer:
        return Effect.ADDRESS_RELEASED
    if protected and not identity.group.endswith(".toolkit.fluxcd.io") and not is_built_in(identity.group):
        return Effect.RESOURCE_DELETED
    named = identity.kind in kinds or f"{identity.kind}.{identity.group}" in kinds
    return Effect.DELETED if named else None


def pruned_objects(before: AddonState, after: AddonState | None) -> list[str]:
    """Lists the manifests that Flux deletes when an addon changes, or goes."""
    kept, objects = set(before.get("unpruned", ())), before.get("objects", ())
    if after is None or before["kustomization"] != after["kustomization"]:
        applier = before.get("nested", {}).get(before.get("appliedBy", ""))
        if not before.get("orphan") and not (applier and applier.get("kept")):
            return [text for text in objects if text not in kept]
    if after is None or before["digest"] == after["digest"]:  # an upgrade of stackgen may correct names
        return []
    if before.get("orphan") and not after.get("orphan") and kept.issuperset(objects):
        kept = set()  # they were kept by `prune: false`, which ends with this very change
    staying = set(after.get("objects", ()))
    return [text for text in objects if text not in staying and text not in kept]


def _kept_in_pause(before: AddonState, after: AddonState | None) -> list[str]:
    """Lists the manifests that leave with an annotation to keep them, which a pause may have held back."""
    if not before.get("paused") or not after or (after.get("orphan") and not after.get("protect")):
        return []
    pruned = set(pruned_objects(before, after))
    return [text for text in pruned_objects(before | {"unpruned": []}, after) if text not in pruned]


def object_losses(cluster: str, old: ClusterState, new: ClusterState, kinds: Sequence[str]) -> Iterator[Loss]:
    """Yields the manifests that leave an addon or move to another, and the addons in deleted Namespaces."""
    for name, text, effect, heir, also in _departures(old, new, kinds):
        identity, after = identity_of(text), new["addons"].get(name)
        if effect and heir:
            cause = Cause(Change.OBJECT_MOVES, str(identity), name, heir)
            yield Loss(cluster, name, cause, Consequence(effect, also))
        elif after and text not in after.get("objects", ()):
            if effect:
                yield Loss(
                    cluster, name, Cause(Change.OBJECT_LEAVES, str(identity)), Consequence(effect, also)
                )
            elif after.get("paused"):
                cause = Cause(Change.OBJECT_LEAVES_PAUSED, str(identity))
                yield Loss(cluster, name, cause, Consequence(Effect.HAND_EDITS_DELETED))
        if identity[:2] == NAMESPACE:
            yield from namespace_losses(cluster, identity.name, name, old, new)


def move_hazards(old: ClusterState, new: ClusterState, kinds: Sequence[str]) -> Iterator[Hazard]:
    """Yields a warning for the manifests that move to another addon, and need no consent for that."""
    moving: dict[tuple[str, str], list[str]] = {}
    for name, text, effect, heir, _ in _departures(old, new, kinds):
        if heir and not effect:
            moving.setdefault((name, heir), []).append(str(identity_of(text)))
    for (name, heir), objects in moving.items():
        why = f"Flux may delete what moves to {heir} before it is made again: {join_names(objects)}"
        yield name, why, f"annotate it `{layout.PRUNE}: disabled` in an earlier commit"


def _departures(
    old: ClusterState, new: ClusterState, kinds: Sequence[str]
) -> Iterator[tuple[str, str, Effect | None, str, Also]]:
    """Yields each pruned manifest: its addon, its name, what guards it, and the addon that takes it over."""
    for name, before in old["addons"].items():
        if (after := new["addons"].get(name)) == before:
            continue
        protected = bool(before.get("protect") or (after and after.get("protect")))
        doubtful = _kept_in_pause(before, after)
        for text in (*pruned_objects(before, after), *doubtful):
            if not text.startswith(_JUDGED_WHOLE):
                balancer = text in before.get("balancers", ())
                effect = deletion_of(identity_of(text), kinds, balancer=balancer, protected=protected)
                also = Also.KEPT_IN_PAUSE if text in doubtful else Also.NOTHING
                if effect or not also:
                    yield name, text, effect, _heir(text, name, before, new["addons"]), also


def _heir(text: str, name: str, before: AddonState, addons: Mapping[str, AddonState]) -> str:
    others = (other for other, addon in addons.items() if other != name and text in addon.get("objects", ()))
    return next((other for other in others if addons[other].get("remote") == before.get("remote")), "")


def namespace_losses(
    cluster: str,
    namespace: str,
    owner: str,
    old: ClusterState,
    new: ClusterState,
    also_in_it: Iterable[str] = (),
) -> Iterator[Loss]:
    """Yields the loss of each other addon that has objects in a Namespace that `owner` deletes."""
    is_spoke, known = "link" in old, set(also_in_it)
    side = is_spoke and _is_remote(old["addons"][owner])
    for name, addon in old["addons"].items():
        stays = name != owner and (name in new["addons"] or addon.get("orphan"))
        if stays and (name in known or namespace in _namespaces(addon, remote=side)):
            cause = Cause(Change.NAMESPACE_GONE, namespace, owner)
            yield Loss(cluster, name, cause, Consequence(Effect.DELETED_WITH_NAMESPACE))


def _is_remote(addon: AddonState) -> bool:
    releases = addon.get("releases", {}).values()
    return "remote" in addon or "appliedBy" in addon or any("remote" in release for release in releases)


def _namespaces(addon: AddonState, *, remote: bool) -> Iterator[str]:
    """Yields the namespaces that an addon is in, where its Flux runs or else behind its kubeconfig."""
    if not remote:
        yield addon["kustomization"].partition("/")[0]
    if ("remote" in addon or "appliedBy" in addon) == remote:
        yield from (identity_of(text).namespace for text in addon.get("objects", ()))
        yield addon.get("namespace", "")
    for name, release in addon.get("releases", {}).items():
        yield from () if remote else (name.partition("/")[0],)
        if ("remote" in release) == remote:
            yield from (release["targetNamespace"], release["storageNamespace"])
    for name, nested in addon.get("nested", {}).items():
        yield from () if remote else (name.partition("/")[0],)
        if ("remote" in nested) == remote:
            facts = (fact.partition(" ") for fact in nested["placement"].split(", "))
            yield from (value for key, _, value in facts if key.lower().endswith("namespace"))
