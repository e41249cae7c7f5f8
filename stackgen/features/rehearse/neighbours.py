"""The unchanged addons that meet a change in the cluster, though no `dependsOn` says so."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator

from stackgen.base.tree import dig
from stackgen.deep.content.contents import Item, maps, texts
from stackgen.features.rehearse.needs import given_by, needs_of, pod_spec
from stackgen.features.rehearse.objects import Objects

POLICY, BINDING = "ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding"
_LIMITS = ("LimitRange", "ResourceQuota")
_LIMITED = ("Service", "PersistentVolumeClaim")


def users_of(old: Objects, new: Objects, others: Objects) -> set[str]:
    """Returns the `others` that use what the changed addons alter or remove, or fall under their new policy.

    `old` and `new` are the two sides of the changed addons.
    """
    altered, edits = given_by(old.unlike(new)), new.unlike(old)
    names = {_policy_name(item) for item in edits} - {None}
    policies = [x for x in (*new.items, *others.items) if x.kind[1] == POLICY and _policy_name(x) in names]
    return {
        addon
        for addon, item in others
        if not altered.keys().isdisjoint(needs_of(item)) or any(_covers(x, [item]) for x in policies)
    }


def neighbours_of(new: Objects, others: Objects) -> set[str]:
    """Returns the `others` that compete with the changed addons, or set limits and policies for them."""
    held = {each for item in new.items for each in _claims(item)}
    limited = {item.identity().namespace for item in new.items if item.kind[1] in _LIMITED}
    policies = {
        _policy_name(x) for x in (*new.items, *others.items) if x.kind[1] == POLICY and _covers(x, new.items)
    }
    return {
        addon
        for addon, item in others
        if not held.isdisjoint(_claims(item))
        or (item.kind[1] in _LIMITS and item.identity().namespace in limited)
        or _policy_name(item) in policies
    }


def _claims(item: Item) -> Iterator[Hashable]:
    """Yields what an object takes, or takes a share of: a namespace's limits, an address or a port."""
    if (spec := pod_spec(item)) or item.kind[1] in _LIMITS:
        yield item.identity().namespace
    for port in (port for container in maps(spec.get("containers")) for port in maps(container.get("ports"))):
        if number := port.get("containerPort" if spec.get("hostNetwork") else "hostPort"):
            yield "hostPort", str(number)
    if item.kind == ("", "Service"):
        ports = maps(dig(item.data, "spec", "ports"))
        yield from (("nodePort", str(port["nodePort"])) for port in ports if port.get("nodePort"))
        if (address := dig(item.data, "spec", "clusterIP")) not in (None, "", "None"):
            yield "address", str(address)


def _policy_name(item: Item) -> str | None:
    """Returns the name of the admission policy that an object is, or binds."""
    if item.kind[1] == BINDING:
        return str(dig(item.data, "spec", "policyName"))
    return item.identity().name if item.kind[1] == POLICY else None


def _covers(policy: Item, items: Iterable[Item]) -> bool:
    """Tells whether a policy has a rule for the API group of some of the objects, or of their pods."""
    rules = maps(dig(policy.data, "spec", "matchConstraints", "resourceRules"))
    groups = {group for rule in rules for group in texts(rule.get("apiGroups"))}
    return any("*" in groups or x.kind[0] in groups or ("" in groups and pod_spec(x)) for x in items)
