"""The documents under `inventory/`."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from stackgen.errors import InputError, Mark, Problem, Problems, suggest
from stackgen.load.attachments import Attachments
from stackgen.load.layer import load_layer, tidy
from stackgen.model.documents import ClusterDocument, GroupDocument, LabelSelector
from stackgen.model.files import Files, files_below
from stackgen.model.fleet import Cluster, Group
from stackgen.model.selector import Requirement, Selector, parse_selector
from stackgen.model.tree import Append, Map, as_text, dig, locate
from stackgen.model.validation import validate
from stackgen.yamlio.read import Dialect, Document, read_documents
from stackgen.yamlio.text import decode

SUFFIXES = (".yaml", ".yml", ".json")
_KINDS = (("kind", "Cluster"), ("kind", "Group"))
_TOP_LEVEL = re.compile(r"""^(kind|name): +["']?([\w.-]+)["']? *(?:#.*)?$""", re.M)


@dataclass
class Entry:
    """A document whose kind and name are known. `data` is None if the rest can't be parsed."""

    name: str
    mark: Mark
    data: Map | None
    problems: list[Problem]

    @property
    def labels(self) -> dict[str, str]:
        labels = dig(self.data, "labels")
        if not isinstance(labels, Map):
            return {}
        return {
            k: labels.spellings.get(k) or as_text(v)
            for k, v in labels.items()
            if isinstance(v, str | int | float)
        }


@dataclass
class Inventory:
    clusters: dict[str, Entry] = field(default_factory=dict)
    groups: dict[str, Entry] = field(default_factory=dict)


def read_inventory(
    files: Files, problems: Problems, layers: Iterable[Map] = (), only: Sequence[str] = ()
) -> Inventory:
    """`problems` gets those that can't be put down to one cluster or group.

    With `only`, files that plainly hold nothing but other clusters are not parsed.
    """
    inventory = Inventory()
    folded: dict[tuple[str, str], Entry] = {}
    for document in _without_attachments(_documents(files, problems, only), layers):
        with problems.catching():
            kind, entry = _entry(document)
            first = folded.setdefault((kind, entry.name.lower()), entry)
            if first is entry:
                (inventory.clusters if kind == "Cluster" else inventory.groups)[entry.name] = entry
                continue
            how = (
                "is defined twice"
                if first.name == entry.name
                else f"differs from '{first.name}' only by case"
            )
            hint = f"the other one is at {first.mark}; rename one"
            clash = Problem(f"{kind.lower()} '{entry.name}' {how}", entry.mark, hint)
            (first.problems if kind == "Cluster" and first.name == entry.name else problems).append(clash)
    return inventory


def _holds_only_others(text: str, names: Sequence[str]) -> bool:
    lowered = text.lower()
    if "\\" in text or any(word.lower() in lowered for word in ("group", *names)):
        return False
    kinds = [value for key, value in _TOP_LEVEL.findall(text) if key == "kind"]
    return set(kinds) == {"Cluster"} and len(kinds) >= text.count("\n---") + (not text.startswith("---"))


def _documents(files: Files, problems: Problems, only: Sequence[str]) -> list[Document]:
    documents: list[Document] = []
    for path in files_below(files, "inventory") if files.is_folder("inventory") else ():
        if path.lower().endswith(SUFFIXES):
            try:
                text = decode(files.read(path), path)
                if not (only and _holds_only_others(text, only)):
                    documents += read_documents(text, path, Dialect.INPUT)
            except InputError as error:
                problems.add(error.at(Mark(path)).problems)
    flat = []
    for document in documents:
        if isinstance(document.data, list):  # JSON has no other way to hold many documents
            for index, item in enumerate(document.data):
                flat.append(Document(item, locate(document.data, index) or document.mark))
            problems.add(document.problems)
        else:
            flat.append(document)
    return flat


def _without_attachments(documents: list[Document], layers: Iterable[Map]) -> list[Document]:
    """Kubernetes objects, and files that a layer names, may lie beside the clusters that use them."""

    def is_ours(document: Document) -> bool:
        version, kind = (dig(document.data, key) for key in ("apiVersion", "kind"))
        if document.broken is not None:
            return (
                any(pair in _TOP_LEVEL.findall(document.broken) for pair in _KINDS)
                and "metadata:" not in document.broken
            )
        return kind in ("Cluster", "Group") and (version is None or str(version).startswith("stackgen"))

    ours = [document for document in documents if is_ours(document)]
    if len(ours) == len(documents):
        return documents
    attached = Attachments([*layers, *(document.data for document in ours)])

    def is_attached(document: Document) -> bool:
        foreign = dig(document.data, "metadata") and dig(document.data, "kind") not in ("Cluster", "Group")
        return bool(foreign) or document.mark.file in attached or "/kustomization." in document.mark.file

    return [document for document in documents if is_ours(document) or not is_attached(document)]


def _entry(document: Document) -> tuple[str, Entry]:
    data = document.data
    if document.broken is not None:
        found = _TOP_LEVEL.findall(document.broken)
        if len(found) == 2 and dict(found).get("kind") == "Cluster" and "name" in dict(found):
            return "Cluster", Entry(dict(found)["name"], document.mark, None, document.problems)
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
    return kind, Entry(as_text(name), locate(data, "name") or document.mark, tidy(data), document.problems)


def load_cluster(entry: Entry, files: Files) -> Cluster:
    if entry.data is None:
        raise InputError.of(entry.problems)
    data = entry.data
    layer = load_layer("cluster", entry.name, data, ClusterDocument, files)
    layer.problems = problems = Problems(entry.problems + layer.problems)
    if problems.spoils_all:
        problems.raise_errors()
    provides = data.get("provides", ())
    text = {key: as_text(data[key]) for key in ("kubernetes", "context", "hub") if data.get(key) is not None}
    return Cluster(
        layer,
        data,
        entry.labels,
        kubernetes=text.get("kubernetes"),
        provides=tuple(map(as_text, provides.items if isinstance(provides, Append) else provides)),  # type: ignore[arg-type]
        context=text.get("context", entry.name),
        hub=text.get("hub"),
    )


def load_group(entry: Entry, files: Files) -> Group:
    """A group whose selector is broken matches everything, so that its problems reach every cluster."""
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
    return Group(layer, selector, priority if isinstance(priority, int) else 0)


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
