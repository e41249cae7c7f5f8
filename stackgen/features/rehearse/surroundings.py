"""What the control plane must have before Flux starts: nodes, addresses, and objects from elsewhere.

The base is taken to work on the real cluster. So what it needs and no addon makes is there, and gets a
stand-in. What only the change needs does not, unless the cluster declares it.
"""

from __future__ import annotations

import ipaddress
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from stackgen.adapters.control_plane.kubelet import ready_node
from stackgen.adapters.control_plane.servers import DEFAULT_SERVICES
from stackgen.base.errors import count
from stackgen.base.tree import dig
from stackgen.deep.content.contents import Item, maps, texts
from stackgen.features.rehearse.change import Change
from stackgen.features.rehearse.needs import (
    CRD,
    FLUX_GROUPS,
    NODE,
    UNSEEN,
    Need,
    account_of,
    given_by,
    pod_spec,
)
from stackgen.features.rehearse.objects import Objects
from stackgen.features.rehearse.placeholders import (
    DEFAULT_CLASS,
    borrowed,
    growing_class,
    placeholder_for,
    stub_crd,
    values_holder,
)
from stackgen.features.rehearse.reads import taken
from stackgen.features.rehearse.result import Failure
from stackgen.model.flux_names import is_kustomization, is_release
from stackgen.model.inputs.rehearsal import NodePool
from stackgen.model.plan import Object

_FEWEST_NODES, _MOST_NODES = 3, 20
_RBAC = "rbac.authorization.k8s.io"


@dataclass
class Surroundings:
    services: str = DEFAULT_SERVICES
    nodes: list[Object] = field(default_factory=list)
    objects: list[Object] = field(default_factory=list)
    unknown_accounts: set[Need] = field(default_factory=set)  # whose rights are not known
    missing: list[tuple[Need, Failure]] = field(default_factory=list)  # what real pods would wait for
    finalizers: dict[tuple[str, str], set[str]] = field(default_factory=dict)  # as `Operators` takes them
    faked: list[str] = field(default_factory=list)


def surroundings_of(change: Change, old: Objects, new: Objects, others: Objects) -> Surroundings:
    """Works out the surroundings for both sides. `others` are the addons that are not rehearsed."""
    found = Surroundings(objects=[*change.settings.objects])
    declared = given_by(map(Item, found.objects))
    presumed = {*old.missing, *(need for need in others.missing if need not in old.given)}
    for need in sorted({*old.missing, *new.missing} - declared.keys()):
        if need.kind != NODE:
            _meet(need, found, change, old, new, others, is_presumed=need in presumed)
    _add_values(found, old, new, others, declared)
    _add_classes(found, old, new, others, declared)
    for item in (item for item in (*old.items, *new.items) if item.kind[0] not in FLUX_GROUPS):
        if names := texts(item.data["metadata"].get("finalizers")):
            found.finalizers.setdefault((item.data["apiVersion"], item.kind[1]), set()).update(names)
    _add_nodes(found, change, old, new, presumed if change.old.inputs else set(new.missing))
    fixed = _fixed_addresses([*old.items, *others.items]) or _fixed_addresses(new.items)
    found.services = change.settings.service_cidr or _range_around(fixed)
    if found.services not in (DEFAULT_SERVICES, change.settings.service_cidr):
        found.faked.append(f"The Services' range {found.services}, around the address {fixed[0]}")
    return found


def _meet(
    need: Need,
    found: Surroundings,
    change: Change,
    old: Objects,
    new: Objects,
    others: Objects,
    *,
    is_presumed: bool,
) -> None:
    users = [*old.missing.get(need, ()), *new.missing.get(need, ())]
    appliers = [item for _, item in users if is_release(item.data) or is_kustomization(item.data)]
    is_flux_account = any(account_of(item.data) == need for item in appliers)
    if need.kind in UNSEEN:
        is_met = is_presumed or need in others.given
        found.missing += [(need, each) for each in _waiting_pods(need, old, new) if not is_met]
    elif need in others.given:
        _borrow(need, found, others, with_rights=is_flux_account)
    elif need in old.given:  # the change takes it away
        return
    elif need.kind == CRD:
        group = need.name.partition(".")[2]
        siblings = (
            x for x in (*new.given, *others.given) if x.kind == CRD and x.name.partition(".")[2] == group
        )
        if is_presumed or not any(siblings):
            real = new.given.get(need)
            found.objects.append(borrowed(real) if real else stub_crd(need, [item for _, item in users]))
            found.faked.append(f"The CRD of {need.name}, which no addon installs")
    elif is_flux_account and (is_presumed or need.name in _own_accounts(change)):
        found.unknown_accounts.add(need)
        found.faked.append(f"An administrator's rights for {need}, which no addon makes")
    elif (is_presumed or _is_named_namespace(need, change, appliers)) and (data := placeholder_for(need)):
        is_adopted = need in new.given and need.kind != "Namespace"  # much of it could not be changed later
        found.objects.append(borrowed(new.given[need]) if is_adopted else data)
        found.faked.append(f"{need}, which no addon makes")


def _borrow(need: Need, found: Surroundings, others: Objects, *, with_rights: bool) -> None:
    item = others.given[need]
    maker = next((items for items in others.addons.values() if any(x is item for x in items)), ())
    found.objects += map(borrowed, (item, *(x for x in maker if with_rights and x.kind[0] == _RBAC)))


def _own_accounts(change: Change) -> tuple[str | None, ...]:
    plan = change.built.plan
    return plan.account, plan.spoke.account if plan.spoke else None


def _is_named_namespace(need: Need, change: Change, appliers: Iterable[Item]) -> bool:
    """Tells whether a Namespace is Flux's, or one that an addon names as existing."""
    plan = change.built.plan
    named = {each.namespace for addon in plan.addons.values() for each in (addon, *addon.charts.values())}
    named |= {plan.flux_namespace, *(item.identity().namespace for item in appliers if plan.spoke)}
    return need.kind == "Namespace" and need.name in named


def _waiting_pods(need: Need, old: Objects, new: Objects) -> Iterator[Failure]:
    """Yields the users of something that the change takes away, or that an addon newly needs."""
    for addon, item in new.missing.get(need, ()):
        if need in old.given:
            yield taken(addon, item, need, str(need), old, new)
        elif addon in old.addons:
            hint, message = "if an operator or a pod makes it, all is well", f"{need}; no addon makes it"
            yield Failure(addon, "missing", str(item.identity()), message, hint=hint, warning=True)


def _add_values(
    found: Surroundings, old: Objects, new: Objects, others: Objects, declared: Iterable[Need]
) -> None:
    """Adds the ConfigMaps and Secrets that releases take values from, and that no rehearsed addon makes."""
    read: dict[Need, list[Object]] = {}
    for item in (item for item in (*old.items, *new.items) if is_release(item.data)):
        for entry in (x for x in maps(dig(item.data, "spec", "valuesFrom")) if not x.get("optional")):
            need = Need(str(entry.get("kind")), item.identity().namespace, str(entry.get("name")))
            read.setdefault(need, []).append(entry)
    for need in sorted(read.keys() - {*old.given, *new.given, *declared}):
        if need in others.given:
            _borrow(need, found, others, with_rights=False)
        elif need.kind in UNSEEN:
            found.objects.append(values_holder(need, read[need]))
            found.faked.append(f"Placeholders in {need}, which no addon makes")


def _add_classes(
    found: Surroundings, old: Objects, new: Objects, others: Objects, declared: dict[Need, Item]
) -> None:
    """Adds the StorageClass of each claim that grows, since the server asks it whether that is allowed."""
    present = {*declared, *old.given, *new.given}
    known = others.given | new.given | old.given | declared
    defaults = (x for x in known if dig(known[x].data, "metadata", "annotations", DEFAULT_CLASS) == "true")
    default = next(defaults, made_up := Need("StorageClass", "", "default"))
    for claim in (item for item in new.unlike(old) if item.kind == ("", "PersistentVolumeClaim")):
        before, name = old.by_identity.get(claim.identity()), dig(claim.data, "spec", "storageClassName")
        need = default if name is None else Need("StorageClass", "", str(name))
        grows = before and dig(before.data, "spec", "resources") != dig(claim.data, "spec", "resources")
        if grows and need.name and need not in present:
            present.add(need)
            if need in known:
                found.objects.append(known[need].data)
            else:
                found.objects.append(growing_class(need, is_default=need is made_up))
                found.faked.append(f"{need}, which no addon makes, lets claims grow")


def _add_nodes(found: Surroundings, change: Change, old: Objects, new: Objects, presumed: set[Need]) -> None:
    pools = change.settings.nodes
    if not pools:
        needed = [need for need in sorted({*old.missing, *new.missing} & presumed) if need.kind == NODE]
        pools = _made_up_pools([*old.items, *new.items], [need.name for need in needed])
        labelled = f", and as many for each of: {'; '.join(need.name for need in needed)}" if needed else ""
        found.faked.append(f"{count(pools[0].count, 'large node')}{labelled}")
    for number, pool in enumerate((each for each in pools for _ in range(each.count)), 1):
        zone = {
            "topology.kubernetes.io/zone": f"zone-{number % 3}",
            "topology.kubernetes.io/region": "region",
        }
        taints = [taint.model_dump() for taint in pool.taints]
        labels = pool.labels if change.settings.nodes else zone | pool.labels
        found.nodes.append(ready_node(f"{pool.name}-{number}", labels, taints, pool.capacity))


def _made_up_pools(items: Sequence[Item], selectors: Iterable[str]) -> list[NodePool]:
    """Returns pools with a spare node for pods that avoid each other, and any device that pods ask for."""
    apart = (
        x for x in items if dig(pod_spec(x), "affinity", "podAntiAffinity") or dig(pod_spec(x), "hostNetwork")
    )
    replicas = (each for item in apart if isinstance(each := dig(item.data, "spec", "replicas"), int))
    size = min(max(_FEWEST_NODES, max(replicas, default=0) + 1), _MOST_NODES)
    limits = (dig(x, "resources", "limits") for item in items for x in maps(pod_spec(item).get("containers")))
    devices = {name: "1000" for each in limits if isinstance(each, dict) for name in each if "/" in name}
    labels = [dict(pair.partition("=")[::2] for pair in text.split(",")) for text in selectors]
    return [NodePool.model_construct(count=size, labels=each, capacity=devices) for each in ({}, *labels)]


def _fixed_addresses(items: Iterable[Item]) -> list[ipaddress.IPv4Address]:
    found = []
    for item in (item for item in items if item.kind == ("", "Service")):
        with suppress(ValueError):
            found.append(ipaddress.IPv4Address(str(dig(item.data, "spec", "clusterIP"))))
    return found


def _range_around(addresses: Sequence[ipaddress.IPv4Address]) -> str:
    if all(address in ipaddress.ip_network(DEFAULT_SERVICES) for address in addresses):
        return DEFAULT_SERVICES
    ranges = [ipaddress.ip_network(f"{addresses[0]}/{size}", strict=False) for size in (16, 12)]
    return str(next((each for each in ranges if all(x in each for x in addresses)), ranges[0]))
