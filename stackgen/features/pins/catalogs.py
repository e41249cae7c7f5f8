"""Releases from other teams' repositories."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path

from stackgen.adapters.disk.files import DiskFiles
from stackgen.adapters.parallel import Reporter
from stackgen.adapters.remote.cache import read_tree
from stackgen.adapters.remote.client import Upstream
from stackgen.base.errors import InputError, suggest
from stackgen.base.tree import as_text, dig
from stackgen.base.versions import parse_version
from stackgen.compiler.load.stacks import folders_in, read_lock, read_record, release_files
from stackgen.compiler.pipeline import Compiler
from stackgen.compiler.resolve.pins import is_intact
from stackgen.features.rollout.commands import Rollouts
from stackgen.model.files import Files, FileTree, TreeFiles, below, inner_path, read_folder
from stackgen.model.fleet import Fleet
from stackgen.model.inputs.documents import Catalog
from stackgen.model.inputs.fields import check_name
from stackgen.model.lock import LOCK_FILE, Request
from stackgen.model.report import now
from stackgen.model.selection import Selection
from stackgen.model.stack_release import by_age, check_release_name
from stackgen.output.options import RenderOptions
from stackgen.output.transaction import changing_inputs


@dataclass
class Arrival:
    """The releases of one stack that a catalog has and the fleet would take."""

    catalog: str
    url: str
    stack: str
    current: str | None  # the newest release here
    versions: list[str]  # oldest first
    folders: dict[str, FileTree]


def find_arrivals(fleet: Fleet, upstream: Upstream) -> list[Arrival]:
    """Returns, for each stack in a catalog, the releases that are newer than ours or are asked for.

    Those that `gc` deleted stay away.
    """
    arrivals: dict[str, Arrival] = {}
    seen: dict[str, str] = {}
    for name, catalog in fleet.catalogs.items():
        files = _fetch(catalog, upstream)
        offered = list(folders_in(files, "releases"))
        for stack in catalog.stacks or offered:
            if stack not in offered:
                raise InputError(
                    f"catalog '{name}' has no releases of '{stack}'",
                    fleet.layer.mark,
                    suggest(stack, offered),
                )
            check_name(stack)
            if stack in fleet.stacks or seen.setdefault(stack, name) != name:
                other = f"stacks/{stack}" if stack in fleet.stacks else f"catalog '{seen[stack]}'"
                raise InputError(
                    f"catalog '{name}' and {other} both have a stack '{stack}'",
                    fleet.layer.mark,
                    "list the catalog's `stacks`",
                )
            ours = list(fleet.releases.get(stack, ()))
            ordered = by_age([*{*ours, *folders_in(files, f"releases/{stack}")}])
            newer = ordered[ordered.index(ours[-1]) + 1 :] if ours else ordered
            versions = [v for v in ordered if v not in ours and (v in newer or v in _asked_for(fleet, stack))]
            folders = {
                path: tree
                for version in versions
                for path, tree in _release(files, catalog, stack, version).items()
            }
            arrivals[stack] = Arrival(name, catalog.url, stack, ours[-1] if ours else None, versions, folders)
    return list(arrivals.values())


def newer_releases(root: Path) -> list[Arrival]:
    with Upstream() as upstream:
        return find_arrivals(Compiler.load(DiskFiles(root), Selection()).fleet, upstream)


def update_catalogs(root: Path, channel: str | None, reporter: Reporter) -> tuple[list[str], list[str]]:
    """Copies new releases from the catalogs, and promotes the newest stable ones to `channel`, if given.

    It returns those brought in, and those promoted. One that was rolled back is not promoted again.
    """
    with changing_inputs(root, reporter.note) as writes, Upstream() as upstream:
        fleet = Compiler.load(DiskFiles(root), Selection()).fleet
        arrivals = find_arrivals(fleet, upstream)
        # Vendored content goes first, so that a release is never there without it.
        writes.folders |= sorted(
            (pair for arrival in arrivals for pair in arrival.folders.items()), reverse=True
        )
    promoted = []
    for arrival in arrivals if channel else ():
        known = [*fleet.releases.get(arrival.stack, ()), *arrival.versions]
        stable = [
            text for text in by_age(known) if (version := parse_version(text)) and not version.prerelease
        ]
        state = (
            fleet.states[arrival.stack].channels.get(channel or "") if arrival.stack in fleet.states else None
        )
        stale = (
            state
            and stable
            and (stable[-1] in state.held or by_age([stable[-1], state.target])[-1] == state.target)
        )
        if channel and stable and not stale:
            Rollouts(root, RenderOptions(), reporter, now).promote(arrival.stack, stable[-1], channel)
            promoted.append(f"{arrival.stack} {stable[-1]}")
    return [f"{arrival.stack} {version}" for arrival in arrivals for version in arrival.versions], promoted


def _fetch(catalog: Catalog, upstream: Upstream) -> Files:
    request = Request("git", catalog.url, "branch", catalog.branch)
    tree = read_tree(upstream.content(request, upstream.resolve(request)))
    return TreeFiles(below(tree, inner_path(catalog.path)))


def _asked_for(fleet: Fleet, stack: str) -> set[str | None]:
    layers = (*fleet.shared_layers, *(cluster.layer for cluster in fleet.clusters.values()))
    extending = (
        dig(x.document, "extends", stack, "version") for each in fleet.all_stacks for x in each.lineage
    )
    return {as_text(version) for version in extending if version} | {
        getattr(layer.stacks.get(stack), "version", None)
        for layer in layers
        if isinstance(layer.stacks, dict)
    }


def _release(files: Files, catalog: Catalog, stack: str, version: str) -> dict[str, FileTree]:
    folder = f"releases/{stack}/{version}"
    try:
        check_release_name(version)
        folders = {folder: release_files(files, folder)}
        read_record(folders[folder], stack, version)
        for pin in read_lock(files, f"{folder}/{LOCK_FILE}").pins.values():
            if pin.vendor and not is_intact(files, pin):
                raise InputError(f"{pin.vendor} is missing or edited")
            if pin.vendor:
                folders[pin.vendor] = read_folder(files, pin.vendor)
    except InputError as error:
        problems = (
            replace(p, message=f"{catalog.url}: {p.message}", mark=None, hint="tell its owners")
            for p in error.problems
        )
        raise InputError.of(problems) from None
    return folders
