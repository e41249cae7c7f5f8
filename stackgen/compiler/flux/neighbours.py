"""A hub and its spokes share one API server, so no two of them may name the same object there."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping

from stackgen.base.errors import Problems
from stackgen.model.fleet import Cluster, Hub
from stackgen.model.output import RenderedCluster
from stackgen.model.plan import ClusterPlan, Object

HubClaims = dict[tuple[str, str, str], str]
"""By kind, namespace and name: the addon that has the object."""


def claims_on_hub(plan: ClusterPlan, rendered: RenderedCluster) -> HubClaims:
    def objects() -> Iterator[tuple[Object, str]]:
        yield from ((data, "") for data in rendered.own)
        for name, addon in rendered.addons.items():
            stays = not plan.spoke or plan.addons[name].spec.target == "hub"
            yield addon.kustomization, name
            yield from ((resource.data, name) for resource in addon.applied if stays or resource.made)

    return {
        (x["kind"], x["metadata"].get("namespace") or "", x["metadata"]["name"]): name
        for x, name in objects()
    }


class Neighbours:
    """Finds the objects that two clusters claim on one hub, and builds only the clusters that could clash.

    Spoke `a` with addon `b-c` clashes with spoke `a-b` with addon `c`.
    """

    def __init__(self, hubs: Mapping[str, Hub], claims: Callable[[Cluster], HubClaims]) -> None:
        self._hubs = hubs
        self._claims = claims
        self._known: dict[str, HubClaims] = {}
        self._longer: dict[str, dict[str, list[Cluster]]] = {}
        self._owners: dict[str, dict[tuple[str, str, str], list[Cluster]]] = {}

    def check(self, plan: ClusterPlan, rendered: RenderedCluster, problems: Problems) -> None:
        cluster = plan.cluster
        if not (hub := self._hubs.get(cluster.hub or cluster.name)):
            return
        mine = claims_on_hub(plan, rendered)
        for other in dict.fromkeys(self._rivals(cluster, hub, mine)):
            theirs = self._of(other) if other.name != cluster.name else {}
            for key in sorted(mine.keys() & theirs.keys())[:1]:
                addon = plan.addons.get(mine[key])
                owner = f"{other.name}/{theirs[key]}" if theirs[key] else other.name
                message = f"on hub {hub.cluster.name}, {key[0]} {key[1]}/{key[2]} also belongs to {owner}"
                hint = "they would overwrite and prune each other's; rename one, or use another namespace"
                if cluster.hub and other.hub and not key[2].startswith(f"{cluster.name}-"):
                    hint = (
                        "a name that you set gets no prefix; on spokes, set its `metadata.name` to "
                        f"'${{{{ cluster.name }}}}-{key[2]}'"
                    )
                problems.error(message, addon.mark if addon else cluster.layer.mark, hint, mine[key])

    def _rivals(self, cluster: Cluster, hub: Hub, mine: HubClaims) -> Iterator[Cluster]:
        yield hub.cluster
        if not cluster.hub:
            yield from (hub.spokes[start] for key in mine for start in _starts(key[2]) if start in hub.spokes)
            return
        yield from (hub.spokes[start] for start in _starts(cluster.name) if start in hub.spokes)
        yield from self._with_longer_names(hub).get(cluster.name, ())
        prefix = f"{cluster.name}-"
        for key in (key for key in mine if not key[2].startswith(prefix) and key[2] != cluster.name):
            yield from self._all_owners(hub).get(key, ())[:2]

    def _of(self, cluster: Cluster) -> HubClaims:
        if cluster.name not in self._known:
            self._known[cluster.name] = self._claims(cluster)
        return self._known[cluster.name]

    def _with_longer_names(self, hub: Hub) -> dict[str, list[Cluster]]:
        if hub.cluster.name not in self._longer:
            found = self._longer[hub.cluster.name] = {}
            for name, spoke in hub.spokes.items():
                for start in _starts(name):
                    found.setdefault(start, []).append(spoke)
        return self._longer[hub.cluster.name]

    def _all_owners(self, hub: Hub) -> dict[tuple[str, str, str], list[Cluster]]:
        """Index every spoke's claims, since a name from an override or a manifest could be anyone's."""
        if hub.cluster.name not in self._owners:
            found = self._owners[hub.cluster.name] = {}
            for spoke in hub.spokes.values():
                for key in self._of(spoke):
                    found.setdefault(key, []).append(spoke)
        return self._owners[hub.cluster.name]


def _starts(name: str) -> Iterator[str]:
    """Yield the starts of a name that end at a hyphen: `a` and `a-b` for `a-b-c`."""
    return (name[:index] for index, char in enumerate(name) if char == "-")
