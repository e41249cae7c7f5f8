"""Losses that lie between folders: a cluster leaves one, or a hub and its spokes are rendered apart."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from functools import cache
from typing import NamedTuple

from stackgen.base.errors import Problems, join_names
from stackgen.model.fleet import Fleet
from stackgen.model.layout import cluster_in, hub_of
from stackgen.output.guard.effects import deletion_effect
from stackgen.output.guard.losses import Loss
from stackgen.output.state.cluster_state import ClusterState

_SPOKES = "its spokes"  # what every hub offers, beside the releases that it serves
_UNMANAGED = "its source fails and nothing is pruned, so it is left running, unmanaged"


def folder_losses(folder: str, old: ClusterState, fleet: Fleet, going: Collection[str]) -> list[Loss]:
    """One of the folders that are `going`, because their clusters left the inventory or changed their hub."""
    name, hub = cluster_in(folder), hub_of(folder)
    now = fleet.clusters.get(name)
    change, then = "the cluster is gone from the inventory", ""
    if now:
        driver = f"hub {now.hub}" if now.hub else "its own Flux"
        change = f"the cluster moves from {f'hub {hub}' if hub else 'its own Flux'} to {driver}"
        then = f", while {driver} installs it too"
    # A hub prunes the spokes that leave its folder, but not if that folder goes as well.
    pruned = hub is not None and hub not in going
    effects = {key: deletion_effect(addon) if pruned else _UNMANAGED for key, addon in old["addons"].items()}
    if not effects:
        effects["*"] = "its spokes are left running, unmanaged" if "spokes" in old else "no addon is on it"
    return [Loss(name, key, change, effect + then) for key, effect in effects.items()]


def stranded(missing: Iterable[str], rendered: Collection[str]) -> Iterator[tuple[str, Loss]]:
    """A hub whose deleted folder comes back without a spoke's prunes that spoke."""
    spokes: dict[str, list[str]] = {}
    for folder in sorted(missing):
        if (hub := hub_of(folder)) and hub in rendered:
            spokes.setdefault(hub, []).append(cluster_in(folder))
    for hub, names in spokes.items():
        change = f"the hub's output would come back without that of {join_names(names)}"
        remedy = "render the hub and those spokes together, or restore their folders from git"
        yield hub, Loss(hub, "*", change, "that is refused", remedy=remedy)


class HubContract(NamedTuple):
    """What a hub's output offers, or a spoke's wants of it."""

    wants: frozenset[str]
    offers: frozenset[str]
    withdrawn: frozenset[str]


def contract_of(old: ClusterState | None, new: ClusterState) -> HubContract | None:
    """None for a cluster that has nothing to do with hubs."""
    wants = frozenset((_SPOKES, *new.get("uses", ())) if "link" in new else ())
    offers = _offers(new)
    contract = HubContract(wants, offers, _offers(old) - offers if old else frozenset())
    return contract if any(contract) else None


def _offers(state: ClusterState) -> frozenset[str]:
    if "spokes" not in state:
        return frozenset()
    return frozenset((_SPOKES, *(addon["serves"] for addon in state["addons"].values() if "serves" in addon)))


def check_contracts(
    rendered: Mapping[str, HubContract | None],
    folders: Iterable[str],
    read: Callable[[str], ClusterState | None],
    problems: Problems,
) -> Iterator[tuple[str, Loss]]:
    """Hold the `rendered` folders against the others in the output, which stay as they are."""

    @cache
    def stored(folder: str) -> HubContract | None:
        return contract_of(None, state) if (state := read(folder)) else None

    behind: dict[str, list[str]] = {}
    for folder, contract in rendered.items():
        if contract and (hub := hub_of(folder)) and hub not in rendered:
            theirs = stored(hub)
            if not theirs or not contract.wants <= theirs.offers:
                behind.setdefault(hub, []).append(cluster_in(folder))
        if contract and contract.withdrawn:
            others = (other for other in folders if hub_of(other) == folder and other not in rendered)
            needy = sorted(
                cluster_in(x) for x in others if (its := stored(x)) and its.wants & contract.withdrawn
            )
            if needy:
                change = f"the hub drops what the output of {join_names(needy)} still needs"
                remedy = "render the hub and those spokes together"
                yield folder, Loss(folder, "*", change, "that is refused", remedy=remedy)
    for hub, spokes in behind.items():
        message = f"the output of hub {hub} lacks what {join_names(spokes)} will wait for"
        problems.warn(message, None, f"run `stackgen render --cluster {hub}`")
