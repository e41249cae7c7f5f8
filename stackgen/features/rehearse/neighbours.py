"""The unchanged addons that meet a change in the cluster, though no `dependsOn` says so."""

from __future__ import annotations

from collections.abc import Hashable, Iterator

from stackgen.base.tree import dig
from stackgen.deep.content.contents import Item, maps
from stackgen.features.rehearse.needs import given_by, needs_of, pod_spec
from stackgen.features.rehearse.objects import Objects
from stackgen.features.rehearse.policies import policies_in

_LIMITS = ("LimitRange", "ResourceQuota")
_LIMITED = ("Service", "PersistentVolumeClaim")


def users_of(old: Objects, new: Objects, others: Objects) -> set[str]:
    """Returns the `others` that use what the changed addons alter or remove, or fall under their new policy.

    `old` and `new` are the two sides of the changed addons.
    """
    altered, edits = given_by(old.unlike(new)), new.unlike(old)
    policies = [x for x in policies_in([*new.items, *others.items]) if any(map(x.has_part, edits))]
    return {
        addon
        for addon, item in others
        if not altered.keys().isdisjoint(needs_of(item)) or any(x.covers(item) for x in policies)
    }


def neighbours_of(new: Objects, others: Objects) -> set[str]:
    """Returns the `others` that compete with the changed addons, or set limits and policies for them."""
    held = {each for item in new.items for each in _claims(item)}
    limited = {item.identity().namespace for item in new.items if item.kind[1] in _LIMITED}
    policies = [
        each
        for each in policies_in([*new.items, *others.items])
        if any(map(each.covers, new.items)) or any(map(each.has_part, new.items))
    ]
    return {
        addon
        for addon, item in others
        if not held.isdisjoint(_claims(item))
        or (item.kind[1] in _LIMITS and item.identity().namespace in limited)
        or any(each.has_part(item) for each in policies)
    }


def _claims(item: Item) -> Iterator[Hashable]:
    """Yields what an object takes, or takes a share of: a namespace's limits, an address or a port."""
    if (spec := pod_spec(item)) or item.kind[1] in (*_LIMITS, "HorizontalPodAutoscaler"):
        yield item.identity().namespace
    for port in (port for container in maps(spec.get("containers")) for port in maps(container.get("ports"))):
        if number := port.get("containerPort" if spec.get("hostNetwork") else "hostPort"):
            yield "hostPort", str(number)
    if item.kind == ("", "Service"):
        ports = maps(dig(item.data, "spec", "ports"))
        yield from (("nodePort", str(port["nodePort"])) for port in ports if port.get("nodePort"))
        if (address := dig(item.data, "spec", "clusterIP")) not in (None, "", "None"):
            yield "address", str(address)
