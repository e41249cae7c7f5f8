"""`stackgen.yaml`, the stacks and the inventory, as one Fleet."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

from stackgen.base.errors import InputError, Mark, Problems
from stackgen.base.tree import ABSENT, Map
from stackgen.compiler.load.config import load_config
from stackgen.compiler.load.hubs import load_hubs
from stackgen.compiler.load.inventory import Entry, load_cluster, load_group, read_inventory
from stackgen.compiler.load.layer import load_layer
from stackgen.compiler.load.references import check_references, warn_of_unknown_releases
from stackgen.compiler.load.stacks import WithReleases, load_releases, load_stacks, read_document, read_lock
from stackgen.model.files import Files
from stackgen.model.fleet import Cluster, Fleet, Layer
from stackgen.model.inputs import documents
from stackgen.model.inputs.fields import to_flag
from stackgen.model.inputs.rollout import RolloutState
from stackgen.model.lock import LOCK_FILE
from stackgen.model.selection import Selection
from stackgen.yamlio.documents import read_state


def load_fleet(files: Files, selection: Selection, problems: Problems) -> Fleet:
    """Loads what the selected clusters need.

    Problems that spoil the whole fleet are raised. The others go to `problems`, and the clusters that
    they spoil are left out, so that the rest can still be checked in the same run.
    """
    if selection.globs and not any(char in "".join(selection.globs) for char in "*?["):
        # Clusters asked for by name are loaded without the others, unless something seems to be missing.
        with suppress(InputError):
            fleet = _load(files, selection, found := Problems(), selection.globs)
            if hubs := {cluster.hub for cluster in fleet.clusters.values() if cluster.hub}:
                fleet = _load(files, selection, found := Problems(), (*selection.globs, *hubs))
            layers = [*fleet.shared_layers, *(cluster.layer for cluster in fleet.clusters.values())]
            if (
                fleet.cluster_names.issuperset(selection.globs)
                and not any(x.problems for x in layers)
                and not found
            ):
                return fleet
    return _load(files, selection, problems, ())


def _load(files: Files, selection: Selection, problems: Problems, only: tuple[str, ...]) -> Fleet:
    files, fatal = WithReleases(files), Problems()
    config, layer = Map(), Layer("fleet", "", Mark("stackgen.yaml"))
    enforcer = None
    with fatal.catching():
        config = read_document(files, "", "stackgen") or config
        layer = load_layer("fleet", "", config, documents.FleetDocument, files)
        if Problems(layer.problems).spoils_all:
            raise InputError.of(layer.problems)
        if config.get("policies"):
            from stackgen.compiler.load.policies import PolicyEnforcer

            enforcer = PolicyEnforcer.load(config, files)
        settings = load_config(config)
    with fatal.catching():
        lock = read_lock(files, LOCK_FILE)
    with fatal.catching():
        states = _load_states(files)
    stacks, releases = load_stacks(files), load_releases(files)
    every = [*stacks.values(), *(stack for versions in releases.values() for stack in versions.values())]
    common = [config, *(stack.document for stack in every)]
    inventory = read_inventory(files, fatal, common, only, enforcer.owner if enforcer else None)
    groups = [load_group(entry, files) for entry in inventory.groups.values()]
    groups.sort(key=lambda group: (group.priority, group.layer.name))
    clusters = _load_clusters(inventory.clusters.values(), selection, files, problems)
    hubs = load_hubs(inventory.clusters, clusters, files)
    if enforcer:
        for problem in enforcer.check(common, inventory, groups, clusters, hubs, selection):
            (problems if problem.warning else fatal).append(problem)
    shared = [layer, *(stack.layer for stack in every), *(group.layer for group in groups)]

    entries = (*inventory.groups.values(), *inventory.clusters.values())
    layers = [*shared, *(cluster.layer for cluster in clusters.values())]
    check_references(layers, every, [config, *(entry.data for entry in entries)], complete=not fatal)
    if not selection.narrows or fatal:
        problems.add(problem for each in shared for problem in each.problems)
    if fatal:
        raise InputError.of([*fatal, *problems])
    warn_of_unknown_releases(settings.consents, releases, problems)

    retired = {name: c for name, c in clusters.items() if to_flag(c.document.get("retired")) is True}
    return Fleet(
        files=enforcer.files if enforcer else files,
        layer=layer,
        repository=settings.repository,
        output=settings.output,
        defaults=config.get("defaults", ABSENT),
        stacks=stacks,
        groups=groups,
        clusters={name: cluster for name, cluster in clusters.items() if name not in retired},
        cluster_names=frozenset(inventory.clusters),
        switches=_switches(shared),
        lock=lock,
        releases=releases,
        states=states,
        rollout=settings.rollout,
        catalogs=settings.catalogs,
        retired=retired,
        hubs=hubs,
        narrowed=selection.narrows,
        governed=enforcer is not None,
        consents=settings.consents,
    )


def _switches(layers: Iterable[Layer]) -> dict[str, list[str]]:
    """Returns, by addon, the titles of the fleet and group layers that say `enabled: false`."""
    switches: dict[str, list[str]] = {}
    for layer in (layer for layer in layers if layer.kind != "stack"):
        for name in (name for name, addon in layer.addons.items() if addon.switches_off):
            switches.setdefault(name, []).append(layer.title)
    return switches


def _load_states(files: Files) -> dict[str, RolloutState]:
    states = {}
    for name in files.names("rollouts") if files.is_folder("rollouts") else ():
        if name.endswith(".yaml") and not name.startswith("."):
            path, repair = f"rollouts/{name}", "restore it from git; it says which release each cluster is on"
            states[name.removesuffix(".yaml")] = read_state(RolloutState, files.read(path), path, repair)
    return states


def _load_clusters(
    entries: Iterable[Entry], selection: Selection, files: Files, problems: Problems
) -> dict[str, Cluster]:
    clusters = {}
    for entry in sorted(entries, key=lambda entry: entry.name):
        if selection.includes(entry.name, entry.labels if entry.data else None):
            try:
                clusters[entry.name] = load_cluster(entry, files)
            except InputError as error:
                problems.add(replace(problem, cluster=entry.name) for problem in error.problems)
    return clusters
