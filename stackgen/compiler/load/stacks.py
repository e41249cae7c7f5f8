"""Stacks: their working copies and their releases."""

from __future__ import annotations

import posixpath
from collections.abc import Iterator

from stackgen.base import limits
from stackgen.base.errors import InputError, LimitError, Mark, Problems, closed_loop, join_names, suggest
from stackgen.base.tree import Map, as_text, locate
from stackgen.compiler.load.inventory_files import SUFFIXES
from stackgen.compiler.load.layer import chosen_stacks, load_layer, tidy
from stackgen.compiler.load.references import check_settings
from stackgen.model.digest import checksum_of
from stackgen.model.files import Files, FileTree, read_folder
from stackgen.model.fleet import Layer, Stack, StackRef
from stackgen.model.inputs.documents import StackDocument
from stackgen.model.inputs.fields import check_name
from stackgen.model.inputs.formats import refuse_newer
from stackgen.model.lock import LOCK_FILE, Lock
from stackgen.model.stack_origin import ORIGIN_FILE
from stackgen.model.stack_release import (
    OUTSIDE,
    RECORD_FILE,
    Record,
    as_frozen,
    as_written,
    by_age,
    check_release_name,
    release_of,
)
from stackgen.yamlio.documents import read_state
from stackgen.yamlio.read import Dialect, read_map
from stackgen.yamlio.text import decode

_IGNORED_FILES = (".DS_Store", "Thumbs.db", ".gitignore", ".gitattributes", ".swp", "~", ORIGIN_FILE)


class WithReleases:
    """The repository's files. What a release names elsewhere, but did not freeze, is the live file."""

    def __init__(self, files: Files) -> None:
        self._files = files
        self.frozen: dict[str, set[str]] = {}
        self.stacks: dict[str, Stack | None] = {}  # by folder, so that a base is loaded once

    def is_file(self, path: str) -> bool:
        return self._files.is_file(self._real(path))

    def is_folder(self, path: str) -> bool:
        return self._files.is_folder(self._real(path))

    def names(self, folder: str) -> list[str]:
        return self._files.names(self._real(folder))

    def read(self, path: str) -> bytes:
        return self._files.read(self._real(path))

    def absolute(self, path: str) -> str:
        return self._files.absolute(as_written(path))

    def real(self, path: str) -> str:
        return self._files.real(self._real(path))

    def _real(self, path: str) -> str:
        if f"/{OUTSIDE}/" not in path or (roots := self.frozen.get(release_of(path) or "")) is None:
            return path
        written = above = as_written(path)
        while above and above.removesuffix(".j2") not in roots:
            above = posixpath.dirname(above)
        return path if above else written


def read_document(files: Files, folder: str, stem: str) -> Map | None:
    """Reads `<stem>.yaml`, `.yml` or `.json` in a folder, or returns None if there is none."""
    paths = [path for suffix in SUFFIXES if files.is_file(path := posixpath.join(folder, stem + suffix))]
    if len(paths) > 1:
        raise InputError(f"both {paths[0]} and {paths[1]} exist", Mark(paths[1]), "keep one")
    if not paths:
        return None
    document = tidy(read_map(decode(files.read(paths[0]), paths[0]), paths[0], Dialect.INPUT))
    refuse_newer(document.get("apiVersion"), locate(document, "apiVersion"))
    return document


def read_lock(files: Files, path: str) -> Lock:
    """Reads a lock file. A missing one gives an empty lock."""
    repair = "restore it from git; after a merge conflict, keep either side and run `stackgen lock`"
    return read_state(Lock, files.read(path), path, repair) if files.is_file(path) else Lock()


def folders_in(files: Files, parent: str) -> Iterator[str]:
    """Yields the names of the folders in `parent`, without hidden ones."""
    for name in files.names(parent) if files.is_folder(parent) else ():
        if not name.startswith(".") and not files.is_file(f"{parent}/{name}"):
            yield name


def load_stacks(files: WithReleases) -> dict[str, Stack]:
    """Loads the working copy of every stack, by name."""
    found = (_copy(files, f"stacks/{name}", name, None) for name in folders_in(files, "stacks"))
    return {stack.name: stack for stack in found if stack}


def load_releases(files: WithReleases) -> dict[str, dict[str, Stack]]:
    """Loads every release, by stack and version, oldest first."""
    releases: dict[str, dict[str, Stack]] = {}
    for name in folders_in(files, "releases"):
        for version in by_age(list(folders_in(files, f"releases/{name}"))):
            if stack := _copy(files, f"releases/{name}/{version}", name, version):
                releases.setdefault(name, {})[version] = stack
    return releases


def release_files(files: Files, folder: str) -> FileTree:
    """Reads a folder's files as a release holds them: without those of tools, such as editors and git."""
    return read_folder(files, folder, _IGNORED_FILES)


def read_record(tree: FileTree, name: str, version: str) -> Record:
    """Returns a release's record, and raises unless the files are those that were released."""
    path = f"releases/{name}/{version}/{RECORD_FILE}"
    repair = "a release never changes: restore it from git, and release the change as a new version"
    record = read_state(Record, tree.get(RECORD_FILE, b""), path, repair)
    content = {key: value for key, value in tree.items() if key != RECORD_FILE}
    if (record.stack, record.version, record.checksum) != (name, version, checksum_of(content)):
        raise InputError(f"release {version} of '{name}' has been edited", Mark(path), repair)
    return record


def _load(files: WithReleases, folder: str, name: str, version: str | None) -> Stack | None:
    mark, lock = Mark(f"{folder}/stack.yaml"), Lock()
    try:
        if version and (tree := release_files(files, folder)):
            files.frozen[folder] = {
                path.removesuffix(".j2") for path in read_record(tree, name, version).outside
            }
        if release := release_of(folder):
            lock = read_lock(files, f"{release}/{LOCK_FILE}")
        document = read_document(files, folder, "stack")
        if document is None:
            return None
        check_name(name)
    except InputError as error:
        return Stack(
            layer=Layer("stack", name, mark, problems=error.at(mark).problems),
            document=Map(),
            version=version,
            release=release_of(folder),
        )
    stack = Stack(
        layer=load_layer("stack", name, document, StackDocument, files),
        document=document,
        version=version,
        lock=lock,
        release=release_of(folder),
    )
    if not Problems(stack.layer.problems).spoils_all:
        stack.description = as_text(document.get("description", ""))
        stack.kubernetes = None if document.get("kubernetes") is None else as_text(document["kubernetes"])
    return stack


def _copy(
    files: WithReleases, folder: str, name: str, version: str | None, above: tuple[str, ...] = ()
) -> Stack | None:
    """Returns the stack in a folder with its bases. `above` are the folders of those that extend it."""
    if folder not in files.stacks:
        stack = _load(files, folder, name, version) if files.is_folder(folder) else None
        files.stacks[folder] = stack
        if stack and stack.document.get("extends") and not Problems(stack.layer.problems).spoils_all:
            problems = stack.layer.problems = Problems(stack.layer.problems)
            with problems.catching():
                stack.bases = _bases(files, stack, (*above, folder))
                check_settings(stack, problems)
    return files.stacks[folder]


def _bases(files: WithReleases, stack: Stack, chain: tuple[str, ...]) -> tuple[Stack, ...]:
    bases: list[Stack] = []
    for name, choice in chosen_stacks(stack.document, "extends").items():
        mark, release = choice.mark, stack.release
        try:
            check_name(name)
            if choice.version:
                check_release_name(choice.version)
        except InputError as error:
            raise error.at(mark) from None
        if len(chain) > limits.BASES or len(set(bases)) >= limits.BASES:
            raise LimitError(f"a stack has more than {limits.BASES} bases", mark, "join some of them")
        folder = f"releases/{name}/{choice.version}" if choice.version else f"stacks/{name}"
        folder = as_frozen(folder, release) if release and not choice.version else folder
        base = _copy(files, folder, name, choice.version, chain)
        if folder in chain:
            looping = chain[chain.index(folder) :]
            cycle = closed_loop([each.title for path in looping if (each := files.stacks[path])])
            raise InputError(f"stacks extend each other: {' -> '.join(cycle)}", mark, "break the cycle")
        if not base:
            raise _no_base(files, name, choice)
        if any(each.name == stack.name for each in base.lineage):
            raise InputError(
                f"{base.title} brings another stack named '{stack.name}'", mark, "rename this one"
            )
        bases += base.lineage
    return tuple(dict.fromkeys(bases))


def _no_base(files: Files, name: str, choice: StackRef) -> InputError:
    versions = by_age(list(folders_in(files, f"releases/{name}")))
    if choice.version:
        hint = f"it has {join_names(versions[::-1], 5)}" if versions else "it has none"
        hint += "; if it is in a catalog, run `stackgen update`"
        return InputError(f"stack '{name}' has no release {choice.version}", choice.mark, hint)
    if versions:
        hint = f"write extends: {{{name}: {{version: {versions[-1]}}}}}"
        return InputError(f"stack '{name}' has only releases", choice.mark, hint)
    hint = suggest(name, folders_in(files, "stacks"), "create it, or look for it with `stackgen add`")
    return InputError(f"there is no stack '{name}'", choice.mark, hint)
