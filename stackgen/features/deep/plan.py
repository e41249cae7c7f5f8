"""What `plan --deep` adds: both sides of each changed cluster are built, and compared."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple, TypeVar

from stackgen.adapters.parallel import Reporter, map_batches
from stackgen.base.errors import InputError
from stackgen.base.tree import dig
from stackgen.compiler.pipeline import Compiler
from stackgen.deep.content.inputs import addon_inputs
from stackgen.deep.inspector import Side, as_problems, inspecting, share, shortfalls, side_of
from stackgen.deep.tools.documents import Documents
from stackgen.features.deep.checks.compare import inner_changes, permission_changes
from stackgen.model import layout
from stackgen.model.files import FileTree
from stackgen.model.flux_names import is_kustomization
from stackgen.model.plan import Object, identify
from stackgen.output.baseline import Baseline
from stackgen.output.diff.changes import INSIDE, Flag, Notice
from stackgen.output.diff.grouping import Labels
from stackgen.output.state.cluster_state import new_names, parse_cluster_state
from stackgen.output.state.derive import state_of

_T = TypeVar("_T")


class _Pair(NamedTuple):
    old: Side
    new: Side
    flags: list[tuple[str, Flag]]


def changes_inside(
    compiler: Compiler, baseline: Baseline, clusters: list[str], labels: Labels, reporter: Reporter
) -> list[Notice]:
    """The new side must build. The old one may be what this change repairs, or gone from upstream."""
    documents = Documents()

    def read(names: Sequence[str]) -> list[_Pair]:
        folders = [compiler.fleet.clusters[name].folder for name in names]
        baseline.prefetch({path: {} for path in folders})
        trees = (baseline.folder(path).tree() for path in folders)
        return [_pair(compiler, name, tree, documents) for name, tree in zip(names, trees, strict=True)]

    pairs = dict(zip(clusters, map_batches(read, clusters, "Reading", reporter), strict=True))
    with inspecting(reporter) as inspector:
        new = inspector.look(share({name: pair.new for name, pair in pairs.items()}))
        errors = {name: [x for x in found if not x[1].gap] for name, found in shortfalls(new).items()}
        as_problems(compiler, errors, reporter).raise_errors()
        old = inspector.look(share({name: pair.old for name, pair in pairs.items()}), lenient=True)
    compared: dict[object, list[tuple[str, Flag]]] = {}
    shared: dict[tuple[str, Flag], list[str]] = {}
    for name, pair in pairs.items():
        if (key := (*old[name].items(), None, *new[name].items())) not in compared:
            compared[key] = list(inner_changes(old[name], new[name]))
        for entry in dict.fromkeys(compared[key] + pair.flags):
            shared.setdefault(entry, []).append(name)
    notices = [
        Notice(flag.kind, addon, f"{addon} on {{where}}", flag.message, labels.where(names))
        for (addon, flag), names in shared.items()
    ]
    return sorted(notices, key=lambda each: (INSIDE.index(each.kind), each.addon, each.where.clusters))


def _pair(compiler: Compiler, name: str, files: FileTree, documents: Documents) -> _Pair:
    built, problems = compiler.compile(name)
    if not built:
        raise InputError.of(problems)
    kustomizations = dict(_kustomizations(files, documents))
    state = parse_cluster_state(files.get(layout.STATE_FILE, b""), f"{name}/{layout.STATE_FILE}")
    renamed = new_names(state, state_of(built.rendered, built.plan)) if state else {}

    def by_new_name(addons: Mapping[str, _T]) -> dict[str, _T]:
        return {renamed.get(addon, addon): value for addon, value in addons.items()}

    inputs = addon_inputs(files, kustomizations, built.plan)
    old, new = Side(by_new_name(inputs), _waits(by_new_name(kustomizations))), side_of(built)
    remembered = by_new_name(state["addons"] if state else {})
    flags = []
    for addon, plan in built.plan.addons.items():
        had = dig(remembered, addon, "permissions") or []
        if set(had) != set(plan.spec.permissions) or old.inputs.get(addon) != new.inputs[addon]:
            flags += [(addon, flag) for flag in permission_changes(had, plan.spec.permissions)]
    return _Pair(old, new, flags)


def _kustomizations(files: FileTree, documents: Documents) -> Iterator[tuple[str, Object]]:
    """If they can't be read, everything counts as new."""
    with suppress(InputError):
        for data in (
            data for each in documents.read(files.get(layout.ADDONS_FILE, b"")) for data in each.objects
        ):
            name = dig(data, "metadata", "labels", layout.ADDON_LABEL)
            if name and is_kustomization(data) and isinstance(dig(data, "spec", "path"), str):
                yield str(name), data


def _waits(kustomizations: Mapping[str, Object]) -> dict[str, tuple[str, ...]]:
    addons = {identify(data).name: name for name, data in kustomizations.items()}
    named = {name: data["spec"].get("dependsOn") or () for name, data in kustomizations.items()}
    return {
        name: tuple(addons[other] for entry in listed if (other := str(dig(entry, "name"))) in addons)
        for name, listed in named.items()
    }
