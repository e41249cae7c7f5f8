"""Merge what is new in the catalogue into the fleet's copies of its stacks."""

from __future__ import annotations

import codecs
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from stackgen import __version__
from stackgen.adapters.disk.files import DiskFiles
from stackgen.adapters.git.merge import merge_text
from stackgen.base.errors import InputError, Mark, suggest
from stackgen.compiler.load.stacks import folders_in
from stackgen.features.catalogue.add import origin_of
from stackgen.features.catalogue.shipped import Entry, read_catalogue
from stackgen.model.digest import digest_of
from stackgen.model.files import Files, FileTree, inner_path
from stackgen.model.stack_origin import ORIGIN_FILE, Origin
from stackgen.model.stack_release import by_age
from stackgen.output.transaction import changing_inputs
from stackgen.yamlio.documents import read_state
from stackgen.yamlio.text import decode

_LABELS = ("yours", "the catalogue, before", "the catalogue, now")


@dataclass(frozen=True)
class Behind:
    """A copy whose stack has changed in the catalogue since it was taken."""

    name: str
    origin: Origin
    entry: Entry

    @property
    def current(self) -> str:
        return _edition(self.origin.stackgen, self.origin.files)

    @property
    def latest(self) -> str:
        return _edition(__version__, self.entry.files)


@dataclass(frozen=True)
class Conflict:
    mark: Mark
    text: str  # from one marker to the last


@dataclass
class Merge:
    name: str
    files: FileTree = field(default_factory=dict)  # those that change, by their path in the fleet
    deleted: list[str] = field(default_factory=list)
    conflicts: list[Conflict] = field(default_factory=list)
    written: bool = False


def outdated_copies(root: Path) -> list[Behind]:
    """Returns the copies that are behind. One that a newer stackgen made is not."""
    return _behind(_origins(DiskFiles(root)))


def update_copies(root: Path, names: Sequence[str], note: Callable[[str], None]) -> list[Merge]:
    """Merges the named copies, or else all. Only a named one is written with conflicts in it."""
    with changing_inputs(root, note) as writes:
        origins = _origins(files := DiskFiles(root))
        for name in (name for name in names if name not in origins):
            hint = suggest(name, origins, "only a stack that `stackgen add` copied can be updated")
            raise InputError(f"there is no stacks/{name}/{ORIGIN_FILE}", hint=hint)
        merges = []
        for copy in (copy for copy in _behind(origins) if not names or copy.name in names):
            merges.append(merge := _merge(copy, files))
            merge.written = bool(names) or not merge.conflicts
            if merge.written:
                writes.deleted_files += merge.deleted
                writes.files |= merge.files | {f"stacks/{copy.name}/{ORIGIN_FILE}": origin_of(copy.entry)}
        return merges


def _origins(files: Files) -> dict[str, Origin]:
    repair = "restore it from git, or delete it to stop following the catalogue"
    paths = {name: f"stacks/{name}/{ORIGIN_FILE}" for name in folders_in(files, "stacks")}
    origins = {k: read_state(Origin, files.read(x), x, repair) for k, x in paths.items() if files.is_file(x)}
    for name, origin in origins.items():
        for path in (path for path in origin.files if not path or inner_path(path) != path):
            raise InputError(f"'{path}' is not a path in the stack", Mark(paths[name]), repair)
    return origins


def _behind(origins: dict[str, Origin]) -> list[Behind]:
    catalogue = read_catalogue() if origins else {}
    return [
        Behind(name, origin, entry)
        for name, origin in origins.items()
        if (entry := catalogue.get(origin.stack))
        and entry.files != origin.files
        and by_age([origin.stackgen, __version__])[-1] == __version__
    ]


def _edition(version: str, files: dict[str, str]) -> str:
    return f"{version}+{digest_of('', {path: text.encode() for path, text in files.items()})[:8]}"


def _merge(copy: Behind, files: Files) -> Merge:
    merge = Merge(copy.name)
    for name in sorted({*copy.origin.files, *copy.entry.files}):
        path, base, theirs = (
            f"stacks/{copy.name}/{name}",
            copy.origin.files.get(name),
            copy.entry.files.get(name),
        )
        if base == theirs:
            continue
        saved = files.read(path) if files.is_file(path) else None
        ours = None if saved is None else decode(saved, path)
        if ours == theirs:
            continue
        if ours == base and theirs is None:
            merge.deleted.append(path)
            continue
        # A file that one side deleted and the other changed conflicts with an empty one.
        text, conflicted = merge_text(ours or "", base or "", theirs or "", _LABELS)
        merge.files[path] = _saved_like(saved or b"", text)
        merge.conflicts += _conflicts(text, path) if conflicted else []
    return merge


def _saved_like(saved: bytes, text: str) -> bytes:
    """Encodes text as UTF-8, with the line ends and the byte-order mark of the file that it replaces."""
    text = text.replace("\n", "\r\n") if b"\r\n" in saved else text
    return text.encode("utf-8-sig" if saved.startswith(codecs.BOM_UTF8) else "utf-8")


def _conflicts(text: str, path: str) -> list[Conflict]:
    lines = text.split("\n")
    starts = [number for number, line in enumerate(lines) if line == f"<<<<<<< {_LABELS[0]}"]
    ends = [number for number, line in enumerate(lines) if line == f">>>>>>> {_LABELS[2]}"]
    pairs = zip(starts, ends, strict=False)
    return [Conflict(Mark(path, start + 1), "\n".join(lines[start : end + 1])) for start, end in pairs]
