"""The part of a comparison that looks inside charts and sources."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from stackgen.adapters.parallel import Reporter
from stackgen.base.errors import InputError
from stackgen.base.tree import dig
from stackgen.compiler.pipeline import Compiler
from stackgen.deep.content.contents import Remark
from stackgen.deep.content.inputs import AddonInput, addon_inputs
from stackgen.deep.content.sampling import choose_sample
from stackgen.deep.content.sides import Pair, Side
from stackgen.deep.pairs import BuiltPair, build_pairs
from stackgen.deep.tools.documents import Documents
from stackgen.model import layout
from stackgen.model.files import FileTree
from stackgen.model.flux_names import is_kustomization
from stackgen.model.plan import ClusterPlan, Object
from stackgen.output.guard.inside import InsideGuard, Verdict, guarded_facts
from stackgen.output.guard.objects import identity_of
from stackgen.output.guard.renames import under_new_names
from stackgen.output.options import Depth
from stackgen.output.staged.documents import split_documents
from stackgen.output.state.cluster_state import AddonState, ClusterState, new_names


class Unbuilt(NamedTuple):
    """One cluster's change, ready to be built."""

    pair: Pair
    old: ClusterState | None  # as it was stored
    new: ClusterState


@dataclass
class Inside:
    """What was found inside one cluster's changed addons."""

    built: BuiltPair
    permissions: dict[str, tuple[list[str], list[str]]]  # by changed addon, before and after
    verdict: Verdict = field(default_factory=Verdict)

    def gaps(self) -> Iterator[tuple[str, Remark]]:
        """Yields what could not be looked into, on either side of an addon that was there before."""
        for name, old in self.built.old.items():
            new = self.built.new.get(name, old)
            yield from ((name, remark) for remark in (*new.remarks, *old.remarks) if remark.gap)


def stored_side(files: FileTree, state: ClusterState, cluster: ClusterPlan) -> Side:
    """Returns the side that a cluster's stored files make, with its releases as installed already."""
    addons = state["addons"]
    inputs = addon_inputs(
        files,
        {name: data for name, data in _kustomizations(files) if name in addons},
        cluster,
        lambda name: map(identity_of, addons[name].get("objects", ())),
    )
    return Side(inputs, _waits(addons)).having(upgrade=True)


def spliced_side(files: FileTree, state: ClusterState, cluster: ClusterPlan) -> Side:
    """Is like `side_of`, for a standalone cluster of which only some addons were compiled."""
    inputs = stored_side(files, state, cluster).having(upgrade=False).inputs
    namespaces = (name for kind, name in split_documents(files[layout.ADDONS_FILE]) if kind == "Namespace")
    return Side(inputs, {name: addon.waits_for for name, addon in cluster.addons.items()}, tuple(namespaces))


def read_change(
    files: FileTree, old: ClusterState | None, now: Side, new: ClusterState, plan: ClusterPlan
) -> Unbuilt:
    """Cuts a cluster's earlier files into the inputs of each addon's build, and pairs those with `now`."""
    stored, renamed = (old["addons"], new_names(old, new)) if old else ({}, {})
    found = stored_side(files, old, plan).inputs if old else {}
    before = under_new_names(old, new)["addons"] if old else {}
    was = dict[str, AddonInput]()
    for name, addon in stored.items():
        current = renamed.get(name, name)
        given, like = found.get(name), now.inputs.get(current)
        if like and addon["digest"] == new["addons"][current]["digest"]:
            given = like._replace(reads=given.reads) if given else like  # whatever became of its files
        elif not given and like:
            given = like._replace(files=(), spec="{}")  # whose build says that they are missing
        was |= {current: given._replace(upgrade=True)} if given else {}
    for name, addon in before.items():
        if name in now.inputs:
            now.inputs[name] = _as_upgrade(now.inputs[name], addon, new["addons"][name])
    changed = [
        name
        for name in {**was, **now.inputs}
        if was.get(name) != now.inputs.get(name)
        or any(
            dig(before, name, key) != dig(new, "addons", name, key)
            for key in ("kustomization", "permissions")
        )
    ]
    return Unbuilt(Pair(Side(was, _waits(before)), now, tuple(changed)), old, new)


def _as_upgrade(given: AddonInput, before: AddonState, after: AddonState) -> AddonInput:
    if before["kustomization"] != after["kustomization"] and not before.get("orphan"):
        return given
    keys = "name", "targetNamespace", "storageNamespace"
    fresh = (
        name
        for name, release in after.get("releases", {}).items()
        if any(dig(before, "releases", name, key) != release.get(key) for key in keys)
    )
    return given._replace(upgrade=True, fresh=tuple(fresh))


@lru_cache(maxsize=1)
def _documents() -> Documents:
    return Documents()


def _kustomizations(files: FileTree) -> Iterator[tuple[str, Object]]:
    with suppress(InputError):
        for document in _documents().read(files.get(layout.ADDONS_FILE, b"")):
            for data in filter(is_kustomization, document.objects):
                name = dig(data, "metadata", "labels", layout.ADDON_LABEL)
                if name and isinstance(dig(data, "spec", "path"), str):
                    yield str(name), data


def _waits(addons: Mapping[str, AddonState]) -> dict[str, tuple[str, ...]]:
    def of(name: str) -> tuple[str, ...]:
        found = [name]
        for each in found:
            direct = (x for key in ("dependsOn", "after") for x in dig(addons, each, key) or ())
            found += [x for x in dict.fromkeys(direct) if x not in found]
        return tuple(found[1:])

    return {name: of(name) for name in addons}


def look_inside(
    compiler: Compiler, changes: Mapping[str, Unbuilt], depth: Depth, reporter: Reporter
) -> dict[str, Inside]:
    """Builds both sides of each cluster's change, and judges each distinct one once.

    The clusters that a sample leaves out are not in the result.
    """
    pairs = {name: each.pair for name, each in changes.items()}
    if depth.sample:
        wanted = {
            name: [side.inputs[x] for side in (pair.old, pair.new) for x in pair.changed if x in side.inputs]
            for name, pair in pairs.items()
        }
        pairs = {name: pairs[name] for name in choose_sample(wanted, depth.sample)}
    verdicts: dict[object, Verdict] = {}
    found = {}
    for name, built in build_pairs(compiler, pairs, reporter, twice=depth.for_review).items():
        pair, old, new = changes[name]
        before, after = under_new_names(old, new)["addons"] if old else {}, new["addons"]
        key = built.key, *(guarded_facts(side.get(x)) for x in pair.changed for side in (before, after))
        if key not in verdicts:
            verdicts[key] = InsideGuard(
                old=built.old,
                new=built.new,
                installed=built.installed,
                before=before,
                after=after,
                waits_for=built.waits_for,
                kinds=compiler.fleet.guarded_kinds,
            ).judge()
        permissions = {
            addon: (dig(before, addon, "permissions") or [], after[addon].get("permissions", []))
            for addon in pair.changed
            if addon in after
        }
        found[name] = Inside(built, permissions, verdicts[key])
    return found
