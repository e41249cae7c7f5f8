"""Which clusters drive which."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress

from stackgen.base.errors import InputError, Problems, closed_loop, suggest
from stackgen.base.tree import as_text, dig, locate
from stackgen.compiler.load.inventory import Entry, load_cluster
from stackgen.model.files import Files
from stackgen.model.fleet import Cluster, Hub
from stackgen.model.inputs.fields import check_object_name


def load_hubs(entries: Mapping[str, Entry], selected: Mapping[str, Cluster], files: Files) -> dict[str, Hub]:
    """Returns, by name, the hubs that the selected clusters are or have.

    What is wrong with a cluster's `hub` is added to that cluster's problems.
    """
    hub_of = {
        name: as_text(hub) for name, entry in entries.items() if (hub := dig(entry.data, "hub")) is not None
    }

    def load(name: str) -> Cluster:
        return selected.get(name) or load_cluster(entries[name], files)

    hubs = {}
    named = set(hub_of.values())
    for cluster in selected.values():
        problems = cluster.layer.problems = Problems(cluster.layer.problems)
        with problems.catching():
            _check(cluster, hub_of, entries)
            name = cluster.hub or cluster.name
            if name not in hubs and (name in named or cluster.document.get("prepare")):
                hubs[name] = Hub(load(name), {})
    for name, hub in sorted(hub_of.items()):
        if hub in hubs:
            with suppress(InputError):  # it says so when it is selected, and the guard keeps what it uses
                hubs[hub].spokes[name] = load(name)
    return hubs


def _check(cluster: Cluster, hub_of: Mapping[str, str], entries: Mapping[str, Entry]) -> None:
    document, hub = cluster.document, cluster.hub
    if hub is None:
        if document.get("kubeconfig"):
            hint = "name its `hub`; to choose a context of your own kubeconfig, use `context`"
            raise InputError("only a spoke has a kubeconfig Secret", locate(document, "kubeconfig"), hint)
        return
    mark = locate(document, "hub")
    if hub not in entries:
        hint = suggest(hub, entries.keys() - {cluster.name}, "add it to the inventory as a Cluster")
        raise InputError(f"there is no cluster '{hub}' to be the hub", mark, hint)
    chain = [cluster.name]
    while (above := hub_of.get(chain[-1])) and above not in chain:
        chain.append(above)
    if above:
        cycle = " -> ".join(closed_loop(chain[chain.index(above) :]))
        raise InputError(f"hub cycle: {cycle}", mark, "remove `hub` from the cluster that runs Flux")
    if hub in hub_of:
        raise InputError(f"'{hub}' is a spoke, so it runs no Flux", mark, f"use its hub, '{chain[-1]}'")
    if document.get("prepare"):
        raise InputError(
            "releases are prepared on a hub", locate(document, "prepare"), f"move this to '{hub}'"
        )
    try:
        check_object_name(cluster.name)
    except InputError:
        hint = "its objects are named after it, so use lower-case letters, digits, '-' and '.'"
        raise InputError(f"'{cluster.name}' can't be a spoke's name", cluster.layer.mark, hint) from None
