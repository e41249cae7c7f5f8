"""What a change did to the objects that were there before it."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

from stackgen.adapters.control_plane.api import Api
from stackgen.base.tree import dig
from stackgen.deep.content.contents import Item, defined_kind, is_crd, is_hook
from stackgen.features.rehearse.delivery import Delivery
from stackgen.features.rehearse.judge import owner_of
from stackgen.features.rehearse.result import Effect, Failure
from stackgen.model.kubernetes_apis import served_kinds
from stackgen.model.plan import Identity, Object, identify

_RESTARTING = ("Deployment", "StatefulSet", "DaemonSet")
_CLAIMS = "v1", "PersistentVolumeClaim"


class Seen(NamedTuple):
    addon: str
    uid: str
    template: object  # of a workload that replaces its pods when that changes
    nodes: int | None  # on which a DaemonSet runs


def take_stock(api: Api, items: Collection[Item], delivery: Delivery) -> dict[Identity, Seen]:
    """Returns the addons' objects on the server, of the kinds among `items`, and all claims."""
    stock, kinds = {}, {_CLAIMS, *((x.data["apiVersion"], x.data["kind"]) for x in items)}
    used = {item.kind for item in items}
    for crd in (x.data for x in items if is_crd(x.data) and defined_kind(x.data) in used):
        kinds.update(served_kinds(crd))  # an object outlives the version that it was applied in
    for api_version, kind in sorted(kinds):
        for data in api.items(api_version, kind, whole=kind in _RESTARTING):
            owner = owner_of(data, delivery)
            if "deletionTimestamp" not in data["metadata"] and not is_hook(data):
                stock[identify(data)] = Seen(
                    delivery.appliers[owner].addon if owner else "",
                    data["metadata"]["uid"],
                    _rolls(data) and dig(data, "spec", "template"),
                    dig(data, "status", "desiredNumberScheduled"),
                )
    return stock


def _rolls(workload: Object) -> bool:
    strategy, replicas = dig(workload, "spec", "updateStrategy"), dig(workload, "spec", "replicas")
    kept = dig(strategy, "rollingUpdate", "partition") or 0
    return dig(strategy, "type") != "OnDelete" and (replicas is None or replicas > kept)


def deserted(before: Mapping[Identity, Seen], after: Mapping[Identity, Seen]) -> Iterator[Failure]:
    """Yields a warning for each DaemonSet that has left all its nodes, which Flux takes for ready."""
    for identity, new in after.items():
        if new.nodes == 0 and identity in before and before[identity].nodes:
            hint = "if the cluster has nodes that suit it, declare them under `rehearsal.nodes`"
            message = "no node suits it any more, so all its pods go"
            yield Failure(new.addon, "pods-unplaced", str(identity), message, hint=hint, warning=True)


def effects_between(before: Mapping[Identity, Seen], after: Mapping[Identity, Seen]) -> Iterator[Effect]:
    for identity, old in sorted(before.items(), key=lambda pair: (pair[1].addon, pair[0][1:])):
        if identity.group.endswith(".toolkit.fluxcd.io") or not (old.addon or identity.kind == _CLAIMS[1]):
            continue
        if not (new := after.get(identity)):
            yield Effect(old.addon, "deleted", str(identity))
        elif new.uid != old.uid:
            yield Effect(old.addon, "recreated", str(identity))
        elif old.template and new.template and new.template != old.template:
            yield Effect(old.addon, "restarted", str(identity))
