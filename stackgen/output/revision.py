"""The output as it was committed at some revision, as a baseline."""

from __future__ import annotations

import re
import shlex
import sys
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from pathlib import Path

from stackgen.adapters.disk.cache import is_cache_on
from stackgen.adapters.git.checkout import Checkout, find_checkout
from stackgen.adapters.git.queries import is_shallow, reference_names
from stackgen.adapters.git.trees import Content, Entry, blob_id, walk_tree
from stackgen.base.errors import InputError, suggest
from stackgen.model.files import FileTree
from stackgen.model.layout import ADDONS_FILE, STATE_FILE, split_path
from stackgen.output.baseline import Baseline
from stackgen.output.folder import Folder
from stackgen.output.hashing import Hasher
from stackgen.output.state.history import History


class _Blobs:
    """Reads files from git by id, and keeps those of one batch of clusters."""

    def __init__(self, checkout: Checkout, commit: str) -> None:
        self._checkout = checkout
        self.id_of = Hasher(partial(blob_id, like=commit), is_cache_on())
        self._kept: dict[str, bytes] = {}

    def keep_only(self, ids: Iterable[str]) -> None:
        wanted = set(ids)
        self._kept = {each: self._kept[each] for each in wanted & self._kept.keys()}
        self._kept |= self._checkout.read_blobs(wanted - self._kept.keys())

    def read(self, ids: list[str]) -> list[bytes]:
        found = self._checkout.read_blobs({each for each in ids if each not in self._kept})
        return [self._kept.get(each) or found.get(each, b"") for each in ids]


class CommittedFolder(Folder):
    """Blob ids say which files differ, so git is asked for only those."""

    def __init__(self, entries: Content, blobs: _Blobs, *, linked: bool) -> None:
        self._entries = entries
        self._blobs = blobs
        self._linked = linked

    def read(self, path: str) -> bytes | None:
        return self._blobs.read([self._entries[path].id])[0] if path in self._entries else None

    def has(self, path: str) -> bool:
        return path in self._entries

    def holds(self, path: str, content: bytes) -> bool:
        entry = self._entries.get(path)
        return bool(entry and entry.id == self._blobs.id_of(path, content))

    def scan(self) -> tuple[set[str], set[str]]:
        return self._entries.keys() - {STATE_FILE}, {path for path, x in self._entries.items() if x.is_link}

    def ids(self, id_of: Callable[[str, bytes], str]) -> dict[str, str] | None:
        is_plain = not self._linked and not any(entry.is_link for entry in self._entries.values())
        return {path: entry.id for path, entry in self._entries.items()} if is_plain else None

    def is_linked(self) -> bool:
        return self._linked

    def tree(self) -> FileTree:
        contents = self._blobs.read([entry.id for entry in self._entries.values()])
        return {STATE_FILE: b"", **dict(zip(self._entries, contents, strict=True))}

    def differing(self, files: FileTree) -> list[str]:
        """Returns the files that a comparison with `files` will read."""
        paths = [path for path in self._entries if path not in files or not self.holds(path, files[path])]
        return [*paths, ADDONS_FILE] if paths else []


class AtRevision(Baseline):
    """The output in one commit, which `plan` compares with."""

    def __init__(
        self,
        output: Path,
        checkout: Checkout,
        commit: str | None,
        listing: Iterable[tuple[str, Entry]],
        root: Path | None,
    ) -> None:
        history = History(checkout, checkout.relative(output), commit or "HEAD")
        super().__init__(output, history, root=root, commits=root is None)
        self.commit = commit  # None before the first one
        self._blobs = _Blobs(checkout, commit or "")
        self._by_folder: dict[str, Content] = {}
        self._links: set[str] = set()
        for path, entry in listing:
            folder, inner = split_path(path)
            if entry.is_link:
                self._links.add(path)
            if inner and not entry.is_folder:
                self._by_folder.setdefault(folder, {})[sys.intern(inner)] = entry

    @classmethod
    def load(cls, output: Path, revision: str, *, root: Path | None) -> AtRevision:
        """Lists the output at a revision. `root` is the fleet's folder, unless `--output` chose the place."""
        if not (checkout := find_checkout(output)):
            hint = "`render --check` compares with the files on disk"
            raise InputError(f"{output} is not in a git repository", hint=hint)
        commit = checkout.commit_id(revision)
        if not commit and revision != "HEAD":
            raise _unknown(checkout, revision)
        return cls(
            output,
            checkout,
            commit,
            walk_tree(checkout, commit, checkout.relative(output)) if commit else (),
            root,
        )

    def folders(self) -> list[str]:
        return list(self._by_folder)

    def folder(self, path: str) -> CommittedFolder:
        linked = any(path.rsplit("/", up)[0] in self._links for up in range(path.count("/") + 1))
        return CommittedFolder(self._by_folder.get(path, {}), self._blobs, linked=linked)

    def prefetch(self, wanted: Mapping[str, FileTree]) -> None:
        self.read_ahead({path: self.folder(path).differing(files) for path, files in wanted.items()})

    def read_ahead(self, wanted: Mapping[str, Iterable[str]]) -> None:
        entries = (self._by_folder.get(path, {}).get(x) for path, files in wanted.items() for x in files)
        self._blobs.keep_only(entry.id for entry in entries if entry)


def _unknown(checkout: Checkout, name: str) -> InputError:
    known = reference_names(checkout)
    hint = suggest(name, ["HEAD", *known])
    if is_shallow(checkout):
        branch = shlex.quote(name.removeprefix("origin/"))
        command = f"git fetch --depth=1 origin {branch}:refs/remotes/origin/{branch}` and use origin/{branch}"
        if re.fullmatch("[0-9a-f]{40,}", name):
            command = f"git fetch --depth=1 origin {name}`"
        elif re.search("[~^]|^[0-9a-f]{7,}$", name):
            command = "git fetch --unshallow`"
        hint = f"this clone is shallow; run `{command}"
    return InputError(f"there is no revision '{name}'", hint=hint)
