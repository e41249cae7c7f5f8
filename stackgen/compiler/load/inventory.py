"""The clusters and groups under `inventory/`."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial, reduce

from stackgen.base.errors import InputError, Mark, Problem, Problems, suggest
from stackgen.base.selector import Requirement, Selector, labels_of, parse_selector
from stackgen.base.tree import UNSET, Append, Map, as_text, dig, locate
from stackgen.compiler.load.formats.kinds import source_of
from stackgen.compiler.load.formats.objects import Related, check_kind, cluster_parts
from stackgen.compiler.load.formats.placed import overlaid
from stackgen.compiler.load.inventory_files import TOP_LEVEL, InventoryFiles, Owner
from stackgen.compiler.load.layer import chosen_stacks, load_layer, tidy
from stackgen.model.files import Files
from stackgen.model.fleet import Cluster, Group
from stackgen.model.inputs.documents import ClusterDocument, GroupDocument, LabelSelector
from stackgen.model.inputs.validation import validate
from stackgen.yamlio.read import Document

_WORD = re.compile(r"[\w.-]+")


@dataclass(kw_only=True)
class Entry:
    """A document whose kind and name are known. `data` is None if the rest can't be parsed."""

    name: str
    mark: Mark
    data: Map | None
    problems: list[Problem]
    parts: list[Map] = field(default_factory=list)  # what `data` was joined from, each from one file
    imported: Mark | None = None  # where another format describes it

    @property
    def labels(self) -> dict[str, str]:
        return labels_of(self.data)


@dataclass
class Inventory:
    clusters: dict[str, Entry] = field(default_factory=dict)
    groups: dict[str, Entry] = field(default_factory=dict)


def read_inventory(
    files: Files,
    problems: Problems,
    layers: Sequence[Map] = (),
    only: Sequence[str] = (),
    owner: Owner | None = None,
) -> Inventory:
    """Reads the documents of the clusters and groups, and joins those of one cluster.

    Problems that can't be put down to one cluster or group are added to `problems`.

    With `only`, just those clusters, their spokes and the groups are sure to be there, and whole.
    """
    sources = InventoryFiles.load(files, problems, only)
    while True:
        documents = sources.sort(layers, owner or _no_owner, found := Problems())
        inventory = _inventory(*documents, sources.is_generated, found)
        # Of a spoke's two documents, only one need name the hub.
        spokes = {
            name.lower() for name, entry in inventory.clusters.items() if dig(entry.data, "hub") in only
        }
        if not (spokes and sources.parse_skipped(partial(_mentions, spokes))):
            problems.add(found)
            return inventory


def _no_owner(path: str) -> None:
    """Returns None for every path: without policies, no folder is a tenant's."""


def _mentions(names: set[str], text: str) -> bool:
    return not names.isdisjoint(_WORD.findall(text.lower()))


def _inventory(
    ours: list[Document],
    objects: list[Document],
    rows: list[Document],
    is_generated: Callable[[str], bool],
    problems: Problems,
) -> Inventory:
    imported = [replace(_entry(row)[1], imported=row.mark) for row in rows]
    related = Related(document.data for document in objects)
    for document in objects:
        with problems.catching():
            if not source_of(document.data):
                check_kind(document.data)
                continue
            *others, last = parts = cluster_parts(document.data, related)
            mark = locate(last, "name") or document.mark
            data = reduce(overlaid, parts) if others else last
            imported.append(
                Entry(
                    name=last["name"],
                    mark=mark,
                    data=data,
                    problems=[*document.problems],
                    parts=parts,
                    imported=mark,
                )
            )
    written: dict[str, list[Entry]] = {"Cluster": [], "Group": []}
    for document in ours:
        with problems.catching():
            kind, entry = _entry(document)
            if kind == "Cluster" and is_generated(document.mark.file):
                imported.append(replace(entry, imported=entry.mark))
            else:
                written[kind].append(entry)
    clusters = _by_name("cluster", imported, problems)
    for name, entry in _by_name("cluster", written["Cluster"], problems).items():
        clusters[name] = _joined(clusters[name], entry) if name in clusters else entry
    if imported:
        clusters = _by_name("cluster", clusters.values(), problems)  # the two sorts may differ by case
    return Inventory(clusters, _by_name("group", written["Group"], problems))


def _by_name(kind: str, entries: Iterable[Entry], problems: Problems) -> dict[str, Entry]:
    folded: dict[str, Entry] = {}
    for entry in entries:
        first = folded.setdefault(entry.name.lower(), entry)
        if first is entry:
            continue
        how, cure = f"differs from '{first.name}' only by case", "rename one"
        if first.name == entry.name:
            how = "is imported twice" if entry.imported else "is defined twice"
            cure = "keep one, and add to it with a `kind: Cluster` of stackgen's" if entry.imported else cure
            if kind == "cluster" and not entry.imported:
                cure += "; if a program writes one, put that under inventory/generated/"
        clash = Problem(
            f"{kind} '{entry.name}' {how}", entry.mark, f"the other one is at {first.mark}; {cure}"
        )
        if kind == "cluster" and first.name == entry.name:
            first.problems, first.parts = [*first.problems, clash], [*first.parts, *entry.parts]
        else:
            problems.append(clash)
    return {entry.name: entry for entry in folded.values()}


def _joined(imported: Entry, written: Entry) -> Entry:
    data = overlaid(imported.data, written.data) if imported.data and written.data else None
    problems, parts = imported.problems + written.problems, imported.parts + written.parts
    return Entry(
        name=written.name,
        mark=written.mark,
        data=data,
        problems=problems,
        parts=parts,
        imported=imported.imported,
    )


def _entry(document: Document) -> tuple[str, Entry]:
    data = document.data
    if document.broken is not None:
        found = TOP_LEVEL.findall(document.broken)
        if len(found) == 2 and dict(found).get("kind") == "Cluster" and "name" in dict(found):
            return "Cluster", Entry(
                name=dict(found)["name"], mark=document.mark, data=None, problems=document.problems
            )
        raise InputError.of(document.problems)
    kind = data.get("kind") if isinstance(data, Map) else None
    if kind not in ("Cluster", "Group"):
        hint = "start it with 'kind: Cluster' or 'kind: Group', or name the file in an addon"
        if isinstance(kind, str):
            raise InputError(
                f"unknown kind '{kind}'", locate(data, "kind"), suggest(kind, ("Cluster", "Group"), hint)
            )
        raise InputError("this document has no kind", document.mark, hint)
    if any(p.message in ("duplicate key 'kind'", "duplicate key 'name'") for p in document.problems):
        hint = "put a '---' line between documents"
        raise InputError.of(replace(problem, hint=hint) for problem in document.problems[:1])
    name = data.get("name")
    if not isinstance(name, str | int | float):
        raise InputError(
            f"this {kind.lower()} has no name", locate(data, "name"), "add 'name:' with plain text"
        )
    data = tidy(data)
    return kind, Entry(
        name=as_text(name),
        mark=locate(data, "name") or document.mark,
        data=data,
        problems=document.problems,
        parts=[data],
    )


def load_cluster(entry: Entry, files: Files) -> Cluster:
    if entry.data is None:
        raise InputError.of(entry.problems)
    data = entry.data
    layer = load_layer("cluster", entry.name, data, ClusterDocument, files)
    layer.problems = problems = Problems(entry.problems + layer.problems)
    if problems.spoils_all:
        problems.raise_errors()
    below = chosen_stacks(entry.parts[0]) if len(entry.parts) > 1 else None
    if isinstance(below, dict) and isinstance(layer.stacks, dict):
        # A list and a map of stacks are two shapes, which only meet as a layer.
        pinned = {name for name, choice in below.items() if choice is not UNSET and not choice.inherits}
        own = layer.stacks.items()
        layer.stacks = below | {k: x for k, x in own if x is UNSET or not (x.inherits and k in pinned)}
    text = {key: as_text(data[key]) for key in ("kubernetes", "context", "hub") if data.get(key) is not None}
    return Cluster(
        layer=layer,
        document=data,
        labels=entry.labels,
        kubernetes=text.get("kubernetes"),
        provides=_provides(data),
        context=text.get("context", entry.name),
        hub=text.get("hub"),
    )


def _provides(document: Map) -> tuple[str, ...]:
    listed = document.get("provides", ())
    listed = listed.items if isinstance(listed, Append) else listed
    return tuple(map(as_text, listed)) if isinstance(listed, list) else ()


def add_capabilities(groups: Iterable[Group], clusters: Collection[Cluster]) -> None:
    """Gives each cluster what its groups provide."""
    for group in (group for group in groups if group.provides):
        for cluster in (each for each in clusters if group.selector.matches(each.labels)):
            new = [capability for capability in group.provides if capability not in cluster.provides]
            cluster.provides += tuple(new)
            cluster.provided_by |= dict.fromkeys(new, group.layer.title)


def load_group(entry: Entry, files: Files) -> Group:
    """Loads a group.

    One whose selector is broken matches everything, so that its problems reach every cluster.
    """
    data = entry.data or Map()
    layer = load_layer("group", entry.name, data, GroupDocument, files)
    problems = Problems(entry.problems + layer.problems)
    selector = Selector()
    try:
        selector = _selector(data)
    except InputError as error:
        found = error.at(locate(data, "selector")).problems
        problems.add(p for p in found if all(p.mark != known.mark for known in problems))
    layer.problems = problems
    priority = data.get("priority", 0)
    return Group(layer, selector, priority if isinstance(priority, int) else 0, _provides(data), data)


def _selector(group: Map) -> Selector:
    node = group.get("selector", "")
    if node is None:
        raise InputError("the selector is empty", hint="remove the key to match every cluster")
    if isinstance(node, str):
        return parse_selector(node)
    typed = validate(LabelSelector, node)
    requirements = [Requirement(key, "In", (value,)) for key, value in typed.match_labels.items()]
    for index, term in enumerate(typed.match_expressions):
        if bool(term.values) != (term.operator in ("In", "NotIn")):
            need = "takes no values" if term.values else "needs values"
            hint = "In and NotIn take values; Exists and DoesNotExist don't"
            raise InputError(f"{term.operator} {need}", locate(node, "matchExpressions", index), hint)
        requirements.append(Requirement(term.key, term.operator, tuple(term.values)))
    return Selector(tuple(requirements))
