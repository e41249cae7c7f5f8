"""Losses that lie between folders: a cluster leaves one, or a hub and its spokes are rendered apart."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from functools import cache
from typing import NamedTuple

from stackgen.base.errors import Problems, join_names
from stackgen.model.fleet import Fleet
from stackgen.model.layout import cluster_in, hub_of
from stackgen.model.loss import IMPOSSIBLE, Also, Cause, Change, Consequence, Effect, Loss
from stackgen.output.guard.effects import deletion_effect
from stackgen.output.state.cluster_state import ClusterState

_SPOKES = "its spokes"  # what every hub offers, beside the releases that it serves


def folder_losses(folder: str, old: ClusterState, fleet: Fleet, going: Collection[str]) -> list[Loss]:
    """List what is lost with one of the folders `going`, whose clusters left the inventory or their hub."""
    name, hub = cluster_in(folder), hub_of(folder)
    cause, also = Cause(Change.CLUSTER_GONE), Also.NOTHING
    if now := fleet.clusters.get(name):
        old_driver, driver = (f"hub {each}" if each else "its own Flux" for each in (hub, now.hub))
        cause, also = Cause(Change.OTHER_HUB, old=old_driver, new=driver), Also.INSTALLED_TWICE
    # A hub prunes the spokes that leave its folder, but not if that folder goes as well.
    pruned = hub is not None and hub not in going
    effects = {
        key: deletion_effect(addon) if pruned else Consequence(Effect.SOURCE_FAILS)
        for key, addon in old["addons"].items()
    } or {"*": Consequence(Effect.SPOKES_LEFT if "spokes" in old else Effect.NO_ADDONS)}
    return [Loss(name, key, cause, each._replace(also=each.also | also)) for key, each in effects.items()]


def _refusal(hub: str, change: Change, spokes: list[str]) -> Loss:
    return Loss(hub, "*", Cause(change, join_names(spokes)), Consequence(Effect.REFUSED), consent=IMPOSSIBLE)


def stranded(missing: Iterable[str], rendered: Collection[str]) -> Iterator[Loss]:
    """Refuse each hub whose deleted folder comes back without a spoke's, as it would prune that spoke."""
    spokes: dict[str, list[str]] = {}
    for folder in sorted(missing):
        if (hub := hub_of(folder)) and hub in rendered:
            spokes.setdefault(hub, []).append(cluster_in(folder))
    for hub, names in spokes.items():
        yield _refusal(hub, Change.HUB_WITHOUT_SPOKES, names)


class HubContract(NamedTuple):
    """What a hub's output offers, or a spoke's wants of it."""

    wants: frozenset[str]
    offers: frozenset[str]
    withdrawn: frozenset[str]


def contract_of(old: ClusterState | None, new: ClusterState) -> HubContract | None:
    """Return what a state asks of a hub or offers as one, or None if it has nothing to do with hubs."""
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
) -> Iterator[Loss]:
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
                yield _refusal(folder, Change.HUB_WITHDRAWS, needy)
    for hub, spokes in behind.items():
        message = f"the output of hub {hub} lacks what {join_names(spokes)} will wait for"
        problems.warn(message, None, f"run `stackgen render --cluster {hub}`")
