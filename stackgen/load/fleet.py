"""`stackgen.yaml`, the stacks and the inventory, as one Fleet."""

from __future__ import annotations

import posixpath
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

from stackgen.errors import InputError, Mark, Problems, suggest
from stackgen.load.inventory import SUFFIXES, Entry, load_cluster, load_group, read_inventory
from stackgen.load.layer import defines, load_layer, tidy
from stackgen.model import documents
from stackgen.model.fields import check_name
from stackgen.model.files import Files
from stackgen.model.fleet import Cluster, Fleet, Layer, Repository, Stack
from stackgen.model.lock import LOCK_FILE, Lock
from stackgen.model.selection import Selection
from stackgen.model.tree import ABSENT, Map, as_text, dig, locate
from stackgen.model.validation import validate
from stackgen.yamlio.documents import read_state
from stackgen.yamlio.read import Dialect, read_map
from stackgen.yamlio.text import decode

_INPUT_FOLDERS = ("inventory", "stacks", "releases", "rollouts", "vendor", ".git")


def load_fleet(files: Files, selection: Selection, problems: Problems) -> Fleet:
    """Load what the selected clusters need.

    Problems that spoil the whole fleet are raised. The others go to `problems`, and the clusters that
    they spoil are left out, so that the rest can still be checked in the same run.
    """
    if selection.globs and not any(char in "".join(selection.globs) for char in "*?["):
        # Clusters asked for by name are loaded without the others, unless something seems to be missing.
        with suppress(InputError):
            fleet = _load(files, selection, found := Problems(), selection.globs)
            layers = [*fleet.shared_layers, *(cluster.layer for cluster in fleet.clusters.values())]
            if (
                fleet.cluster_names.issuperset(selection.globs)
                and not any(x.problems for x in layers)
                and not found
            ):
                return fleet
    return _load(files, selection, problems, ())


def _load(files: Files, selection: Selection, problems: Problems, only: tuple[str, ...]) -> Fleet:
    fatal = Problems()
    config, layer = Map(), Layer("fleet", "", Mark("stackgen.yaml"))
    with fatal.catching():
        config = _read_document(files, "", "stackgen") or config
        layer = load_layer("fleet", "", config, documents.FleetDocument, files)
        if Problems(layer.problems).spoils_all:
            raise InputError.of(layer.problems)
        repository, output = _destination(config)
    with fatal.catching():
        lock = read_lock(files, LOCK_FILE)
    stacks = _load_stacks(files)
    inventory = read_inventory(files, fatal, [config, *(stack.document for stack in stacks.values())], only)
    groups = [load_group(entry, files) for entry in inventory.groups.values()]
    groups.sort(key=lambda group: (group.priority, group.layer.name))
    clusters = _load_clusters(inventory.clusters.values(), selection, files, problems)
    shared = [layer, *(stack.layer for stack in stacks.values()), *(group.layer for group in groups)]

    trees = [config, *(entry.data for entry in (*inventory.groups.values(), *inventory.clusters.values()))]
    known = {name for stack in stacks.values() for name in _addons(stack.document)}
    known |= {name for tree in trees for name, node in _addons(tree).items() if defines(node)}
    unreadable = bool(fatal) or any(s.layer.problems and not s.document for s in stacks.values())
    for each in (*shared, *(cluster.layer for cluster in clusters.values())):
        _check_references(each, stacks, None if unreadable else known)
    if not selection.narrows or fatal:
        problems.add(problem for each in shared for problem in each.problems)
    if fatal:
        raise InputError.of([*fatal, *problems])

    switches: dict[str, list[str]] = {}
    for each in shared:
        for name in (name for name, addon in each.addons.items() if addon.switches_off):
            switches.setdefault(name, []).append(each.title)
    return Fleet(
        files,
        layer,
        repository,
        output,
        config.get("defaults", ABSENT),
        stacks,
        groups,
        clusters,
        frozenset(inventory.clusters),
        switches,
        lock,
    )


def read_lock(files: Files, path: str) -> Lock:
    repair = "restore it from git; after a merge conflict, keep either side and run `stackgen lock`"
    return read_state(Lock, files.read(path), path, repair) if files.is_file(path) else Lock()


def _read_document(files: Files, folder: str, stem: str) -> Map | None:
    paths = [path for suffix in SUFFIXES if files.is_file(path := posixpath.join(folder, stem + suffix))]
    if len(paths) > 1:
        raise InputError(f"both {paths[0]} and {paths[1]} exist", Mark(paths[1]), "keep one")
    return tidy(read_map(decode(files.read(paths[0]), paths[0]), paths[0], Dialect.INPUT)) if paths else None


def _destination(config: Map) -> tuple[Repository, str]:
    given = validate(documents.Repository, config["repository"])
    output = posixpath.normpath(as_text(config.get("output", "rendered")))
    top, mark = output.split("/")[0], locate(config, "output")
    if top in (".", *_INPUT_FOLDERS) or "\0" in output:
        raise InputError(f"the output can't go in '{output}'", mark, "give it a folder of its own")
    if given.path is None and top in ("", ".."):
        hint = "set repository.path to its folder in the repository that Flux pulls"
        raise InputError("the output is outside the fleet's folder", mark, hint)
    path = output if given.path is None else posixpath.normpath(given.path)
    return Repository(
        given.url, given.branch, given.secret_ref, path, locate(config, "repository", "path")
    ), output


def _load_stacks(files: Files) -> dict[str, Stack]:
    stacks = {}
    for name in files.names("stacks") if files.is_folder("stacks") else ():
        mark = Mark(f"stacks/{name}/stack.yaml")
        try:
            document = None if name.startswith(".") else _read_document(files, f"stacks/{name}", "stack")
            if document is None:
                continue
            check_name(name)
        except InputError as error:
            stacks[name] = Stack(Layer("stack", name, mark, problems=error.at(mark).problems), Map())
            continue
        stack = stacks[name] = Stack(
            load_layer("stack", name, document, documents.StackDocument, files), document
        )
        if not Problems(stack.layer.problems).spoils_all:
            stack.description = as_text(document.get("description", ""))
            stack.kubernetes = None if document.get("kubernetes") is None else as_text(document["kubernetes"])
    return stacks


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


def _addons(document: Map | None) -> Map:
    addons = dig(document, "addons")
    return addons if isinstance(addons, Map) else Map()


def _check_references(layer: Layer, stacks: dict[str, Stack], addons: set[str] | None) -> None:
    problems = Problems(layer.problems)
    for name, entry in layer.stacks.items() if isinstance(layer.stacks, dict) else ():
        if name not in stacks:
            hint = suggest(name, stacks, f"create stacks/{name}/stack.yaml")
            problems.error(f"there is no stack '{name}'", getattr(entry, "mark", layer.mark), hint)
    for name, addon in layer.addons.items():
        if addons is not None and name not in addons:
            hint = suggest(name, addons, "give it a chart, a source or manifests, or remove these settings")
            problems.error(f"nothing defines an addon '{name}'", addon.mark, hint, name)
    layer.problems = problems
