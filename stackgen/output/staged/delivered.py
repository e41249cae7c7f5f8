"""What the clusters' branches hold, for those who compare with that and not with the newest output."""

from __future__ import annotations

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from stackgen.adapters.git.checkout import Checkout, find_checkout
from stackgen.adapters.git.remote_branches import Owner
from stackgen.base.errors import InputError, StackgenError
from stackgen.base.tree import dig
from stackgen.model.fleet import Repository
from stackgen.model.fleet_rollout import Edition, FleetRollout
from stackgen.output.staged.content import changed
from stackgen.output.staged.store import Store
from stackgen.output.state.cluster_state import ClusterState


def checkout_of(output: Path) -> Checkout:
    """Returns the clone whose origin has the rollout."""
    if not (checkout := find_checkout(output)):
        hint = "under `rollout.scope: fleet`, what each cluster has is on origin; use a clone"
        raise InputError(f"{output} is not in a git repository", hint=hint)
    return checkout


@dataclass(frozen=True)
class Delivered:
    store: Store

    def folder(self, cluster: str) -> str:
        place = self.store.delivered(cluster) or self.store.outputs.place(cluster, self.store.outputs.tip)
        return place.folder if place else cluster

    def state(self, cluster: str) -> ClusterState | None:
        return self.store.outputs.state(place) if (place := self.store.delivered(cluster)) else None

    def read(self, cluster: str, path: str) -> bytes | None:
        return self.store.outputs.read(place, path) if (place := self.store.delivered(cluster)) else None

    def queued(self, cluster: str) -> list[str]:
        """Lists the addons that the newest output has otherwise than the cluster's branch."""
        outputs, tip = self.store.outputs, self.store.tip_of(cluster)
        has, wanted = tip and outputs.stored(cluster, tip.commit), outputs.stored(cluster, outputs.tip)
        if not has or not wanted:
            return []
        shared = {name: x["digest"] for name, x in wanted.addons.items() if "serves" in x}
        hub = self.state(wanted.folder.partition("/")[0]) if shared else None
        there = {name for name in shared if dig(hub, "addons", name, "digest") == shared[name]}
        return sorted(changed(has, wanted) - there)


def delivered_digests(
    repository: Repository, output: Path, clusters: Collection[str]
) -> dict[str, dict[str, str]]:
    """Returns the digests of the addons that a rollout has given these clusters; none if origin can't say."""
    with (
        suppress(StackgenError),
        Store.open(checkout_of(output), Owner(repository.branch, repository.path)) as store,
    ):
        members = state.clusters if (state := store.read()) else {}
        contents = {x: store.outputs.content(x, members[x].edition) for x in clusters if x in members}
        return {
            name: {addon: facts["digest"] for addon, facts in content.addons.items()}
            for name, content in contents.items()
            if content and not content.flaw
        }
    return {}


def behind_the_tip(store: Store, state: FleetRollout) -> list[str]:
    """Lists the clusters for which something is queued or held."""
    tip, members = Edition(store.outputs.tip), state.clusters.items()
    return [name for name, x in members if x.edition.leaving or store.outputs.changed(name, x.edition, tip)]


def clusters_behind(repository: Repository, output: Path) -> list[str]:
    """Asks origin which clusters are `behind_the_tip`, and returns none if it can't say."""
    with (
        suppress(StackgenError),
        Store.open(checkout_of(output), Owner(repository.branch, repository.path)) as store,
    ):
        return behind_the_tip(store, state) if (state := store.read()) else []
    return []
