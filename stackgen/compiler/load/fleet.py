"""`stackgen.yaml`, the stacks and the inventory, as one Fleet."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial

from stackgen.base.errors import InputError, Mark, Problem, Problems
from stackgen.base.tree import ABSENT, Map, locate
from stackgen.compiler.load.config import Config, load_config
from stackgen.compiler.load.copies import first_difference
from stackgen.compiler.load.hubs import load_hubs
from stackgen.compiler.load.inventory import Entry, add_capabilities, load_cluster, load_group, read_inventory
from stackgen.compiler.load.layer import load_layer
from stackgen.compiler.load.references import check_references, warn_of_unknown_releases
from stackgen.compiler.load.stacks import WithReleases, load_releases, load_stacks, read_document, read_lock
from stackgen.model.files import Files
from stackgen.model.fleet import Cluster, EmptyWave, Fleet, Layer
from stackgen.model.inputs import documents
from stackgen.model.inputs.formats import raise_newer
from stackgen.model.inputs.rollout import RolloutSettings, RolloutState, state_file, wave_of
from stackgen.model.lock import LOCK_FILE, Lock
from stackgen.model.selection import Selection
from stackgen.yamlio.documents import read_state

_REPAIR_STATE = (
    "restore it from git, since it says which release each cluster is on; after a merge conflict, "
    "keep the main branch's side, and repeat the `promote` or `rollout` command"
)


def load_fleet(files: Files, selection: Selection, problems: Problems, *, lenient: bool = False) -> Fleet:
    """Loads what the selected clusters need.

    Problems that spoil the whole fleet are raised. The others go to `problems`, and the clusters that
    they spoil are left out, so that the rest can still be checked in the same run.

    A `lenient` load raises only for `stackgen.yaml`, so that a rollout can still halt. The fleet then says
    what is `spoilt`.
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
    return _load(files, selection, problems, (), lenient=lenient)


def load_settings(files: Files) -> Config:
    """Loads only what `stackgen.yaml` says of the repository and of rollouts, whatever else is broken."""
    config = read_document(files, "", "stackgen") or Map()
    problems = load_layer("fleet", "", config, documents.FleetDocument, files).problems
    if Problems(problems).spoils_all:
        raise InputError.of(problems)
    return load_config(config)


def _load(
    files: Files, selection: Selection, problems: Problems, only: tuple[str, ...], *, lenient: bool = False
) -> Fleet:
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
    lenient, lock = lenient and not fatal, Lock()
    with fatal.catching():
        lock = read_lock(files, LOCK_FILE)
    states, unreadable = _load_states(files)
    fatal.add(() if lenient else (problem for each in unreadable.values() for problem in each))
    stacks, releases = load_stacks(files), load_releases(files)
    every = [*stacks.values(), *(stack for versions in releases.values() for stack in versions.values())]
    copies = dict.fromkeys(each for stack in every for each in stack.lineage)
    common = [config, *(stack.document for stack in copies)]
    inventory = read_inventory(files, fatal, common, only, enforcer.owner if enforcer else None)
    groups = [load_group(entry, files) for entry in inventory.groups.values()]
    groups.sort(key=lambda group: (group.priority, group.layer.name))
    clusters = _load_clusters(inventory.clusters.values(), selection, files, problems)
    hubs = load_hubs(inventory.clusters, clusters, files)
    related = (each for hub in hubs.values() for each in (hub.cluster, *hub.spokes.values()))
    add_capabilities(groups, [*clusters.values(), *related])
    if enforcer:
        for problem in enforcer.check(common, inventory, groups, clusters, hubs, selection):
            (problems if problem.warning else fatal).append(problem)
    shared = [layer, *(stack.layer for stack in copies), *(group.layer for group in groups)]

    entries = (*inventory.groups.values(), *inventory.clusters.values())
    layers = [*shared, *(cluster.layer for cluster in clusters.values())]
    check_references(layers, every, [config, *(entry.data for entry in entries)], complete=not fatal)
    if not selection.narrows or fatal:
        problems.add(problem for each in shared for problem in each.problems)
    if fatal and not lenient:
        raise InputError.of([*fatal, *problems])
    if lenient:
        found = (*fatal, *problems, *(problem for each in unreadable.values() for problem in each))
        raise_newer(x for x in found if not (enforcer and x.mark and enforcer.owner(x.mark.file)))
    if settings.rollout.is_staged:
        _warn_of_unfinished(states, problems)
    warn_of_unknown_releases(settings.consents, releases, problems)

    retired = {name: c for name, c in clusters.items() if c.retired}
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
        tenant_of=enforcer.owner if enforcer else lambda _: None,
        accounts=enforcer.accounts() if enforcer else {},
        difference=partial(first_difference, files),
        consents=settings.consents,
        empty_waves=[]
        if only or fatal
        else [*_empty_waves(config, settings.rollout, inventory.clusters.values())],
        spoilt=fatal,
        unreadable_states=unreadable,
        guarded_kinds=tuple(settings.guard.kinds),
        deep=settings.deep,
    )


def _switches(layers: Iterable[Layer]) -> dict[str, list[str]]:
    """Returns, by addon, the titles of the fleet and group layers that say `enabled: false`."""
    switches: dict[str, list[str]] = {}
    for layer in (layer for layer in layers if layer.kind != "stack"):
        for name in (name for name, addon in layer.addons.items() if addon.switches_off):
            switches.setdefault(name, []).append(layer.title)
    return switches


def _empty_waves(config: Map, rollout: RolloutSettings, clusters: Collection[Entry]) -> Iterator[EmptyWave]:
    """Yields the waves that match no cluster, unless a cluster's labels can't be read."""
    for stack, policy in [(None, rollout), *rollout.stacks.items()]:
        for index, wave in enumerate(policy.waves):
            if wave.selector and not any(not x.data or wave_of([wave], x.labels) for x in clusters):
                path = ("stacks", stack) if stack else ()
                mark = locate(config, "rollout", *path, "waves", index, "selector")
                yield EmptyWave(stack, wave.name, wave.selector, mark)


def _warn_of_unfinished(states: dict[str, RolloutState], problems: Problems) -> None:
    for stack, state in states.items():
        for name, channel in state.channels.items():
            if channel.phase not in ("finished", "rolled-back"):
                problems.warn(
                    f"{stack}/{name} was in mid-rollout when the scope changed, and stays as it was",
                    Mark(state_file(stack)),
                    f"run `stackgen promote {stack} {channel.target} --channel {name}` to send it on its way",
                )


def _load_states(files: Files) -> tuple[dict[str, RolloutState], dict[str, list[Problem]]]:
    """Returns each stack's rollout state, and the problems of those that can't be read."""
    states, unreadable = {}, {}
    for name in files.names("rollouts") if files.is_folder("rollouts") else ():
        if name.endswith(".yaml") and not name.startswith("."):
            stack, path = name.removesuffix(".yaml"), f"rollouts/{name}"
            try:
                states[stack] = read_state(RolloutState, files.read(path), path, _REPAIR_STATE)
            except InputError as error:
                unreadable[stack] = error.problems
    return states, unreadable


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
