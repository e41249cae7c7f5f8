"""The file that `import clusters` keeps, and how a new listing changes it."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from stackgen.base.errors import InputError, Mark, RefusedError, join_names
from stackgen.base.tree import dig
from stackgen.compiler.load.formats import kinds
from stackgen.compiler.load.formats.records import REFERENCES, SOURCES, DocumentRecord, Record
from stackgen.model.inputs.documents import API_VERSION
from stackgen.model.inputs.formats import check_format
from stackgen.yamlio.emit import emit_all
from stackgen.yamlio.read import read_all

_MARKER = "# Written by `stackgen import clusters`."
_HEADER = f"{_MARKER} To add to a cluster, write a Cluster of the same name elsewhere.\n"
_FORMAT = f"# apiVersion: {API_VERSION}\n"  # a comment, since the documents are other tools' objects


@dataclass
class Update:
    records: dict[str, Record] = field(default_factory=dict)  # all that the file will hold
    statuses: dict[str, str] = field(default_factory=dict)  # added, changed, unchanged, missing or removed


def is_snapshot(text: str) -> bool:
    return text.startswith(_MARKER)


def check_snapshot(text: str, file: str) -> None:
    """Raises if the text is a snapshot from a newer stackgen. Any other file passes."""
    if is_snapshot(text):
        check_format("\n".join(text.split("\n", 2)[:2]), file)


def read_snapshot(text: str, file: str) -> dict[str, Record]:
    """Returns a snapshot's records by cluster, and refuses a file that no import wrote."""
    check_snapshot(text, file)
    if text.strip() and not is_snapshot(text):
        raise InputError("this file was not written by an import", Mark(file), "choose another with --file")
    documents = read_all(text, file)
    objects = {kinds.identity(data): data for data in documents}
    records = [Record(data) for data in documents if kinds.source_of(data)]
    records += [DocumentRecord(data) for data in documents if dig(data, "apiVersion") == API_VERSION]
    for record in records:
        _attach_related(record, objects)
    return {record.name: record for record in records}


def _attach_related(record: Record, objects: dict[kinds.Identity, dict[str, object]]) -> None:
    for reference in REFERENCES:
        if (identity := kinds.referred_to(record.data, reference)) and identity in objects:
            record.related.setdefault(identity, objects[identity])


def dump_snapshot(records: Iterable[Record]) -> str:
    written: set[kinds.Identity] = set()
    documents = []
    for record in sorted(records, key=lambda record: record.name):
        documents += [
            record.data,
            *(data for key, data in sorted(record.related.items()) if key not in written),
        ]
        written.update(record.related)
    return _HEADER + _FORMAT + emit_all(documents)


def update(
    old: dict[str, Record],
    listed: list[Record],
    in_scope: Callable[[Record], bool],
    hub: str | None,
    prune: bool,
) -> Update:
    """Merges a new listing into a snapshot's records, and tells what became of each cluster.

    A cluster that the listing should have had, and hasn't, stays unless `prune` is given.
    """
    result = Update(dict(old))
    seen = {(record.source, record.name) for record in listed}
    missing = {name: r for name, r in old.items() if in_scope(r) and (r.source, name) not in seen}
    if prune:
        _refuse_empty(missing, {source for source, _ in seen})
        result.records = {name: record for name, record in old.items() if name not in missing}
    result.statuses = dict.fromkeys(missing, "removed" if prune else "missing")
    for name, record in _preferred(listed).items():
        kept, before = result.records.get(name), old.get(name)
        if kept and _rank(kept) < _rank(record):
            continue
        if kept and kept.source == record.source and not in_scope(kept) and _where(kept) != _where(record):
            raise _clash(kept, record)
        if before:
            _attach_related(record, before.related)
        chosen = hub or record.hub or (before and before.hub)
        record.put(chosen != name and chosen, *record.HUB_PATH)
        same = before and dump_snapshot([before]) == dump_snapshot([record])
        result.records[name] = record
        result.statuses[name] = "unchanged" if same else "changed" if before else "added"
    return result


def _refuse_empty(missing: dict[str, Record], answered: set[str]) -> None:
    if lost := sorted(name for name, record in missing.items() if record.source not in answered):
        raise RefusedError(
            f"{missing[lost[0]].source} lists no clusters, so --prune would drop {join_names(lost)}",
            hint="check the context; if they are really gone, delete them from the file",
        )


def _rank(record: Record) -> int:
    return SOURCES.index(record.source)


def _where(record: Record) -> str:
    place = "/".join(filter(None, kinds.identity(record.data)[2:]))
    return record.annotation(kinds.CONTEXT) or place or record.name


def _preferred(listed: list[Record]) -> dict[str, Record]:
    """Returns one record for each name, from the source that comes first in SOURCES."""
    chosen: dict[str, Record] = {}
    for record in sorted(listed, key=_rank):
        first = chosen.setdefault(record.name.lower(), record)
        if first is not record and first.source == record.source:
            raise _clash(first, record)
    return {record.name: record for record in chosen.values()}


def _clash(first: Record, second: Record) -> InputError:
    return InputError(
        f"{first.source} has two clusters named '{first.name}': {_where(first)} and {_where(second)}",
        hint="names are fleet-wide; rename one, or leave it out with --namespace or -l",
    )
