"""What a change did to the objects that were there before it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from stackgen.adapters.control_plane.api import Api
from stackgen.base.tree import dig
from stackgen.deep.content.contents import Item, is_hook
from stackgen.features.rehearse.delivery import Delivery
from stackgen.features.rehearse.judge import owner_of
from stackgen.features.rehearse.result import Effect
from stackgen.model.plan import Identity, identify

_RESTARTING = ("Deployment", "StatefulSet", "DaemonSet")
_CLAIMS = "v1", "PersistentVolumeClaim"


class Seen(NamedTuple):
    addon: str
    uid: str
    template: object  # of a workload that replaces its pods when that changes


def take_stock(api: Api, items: Iterable[Item], delivery: Delivery) -> dict[Identity, Seen]:
    """Returns the addons' objects on the server, of the kinds among `items`, and all claims."""
    stock = {}
    for api_version, kind in sorted({_CLAIMS, *((x.data["apiVersion"], x.data["kind"]) for x in items)}):
        for data in api.items(api_version, kind, whole=kind in _RESTARTING):
            owner = owner_of(data, delivery)
            if "deletionTimestamp" not in data["metadata"] and not is_hook(data):
                rolls = (
                    dig(data, "spec", "updateStrategy", "type") != "OnDelete"
                    and dig(data, "spec", "replicas") != 0
                )
                addon = delivery.appliers[owner].addon if owner else ""
                stock[identify(data)] = Seen(
                    addon, data["metadata"]["uid"], rolls and dig(data, "spec", "template")
                )
    return stock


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
