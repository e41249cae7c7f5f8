"""Fetched content on disk, under its digest."""

from __future__ import annotations

import hashlib
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

from stackgen.adapters.disk.cache import cache_folder
from stackgen.model.digest import checksum_of
from stackgen.model.files import FileTree


def read_tree(folder: Path) -> FileTree:
    return {
        file.relative_to(folder).as_posix(): file.read_bytes() for file in folder.rglob("*") if file.is_file()
    }


def cached_tree(identity: str, fetch: Callable[[], FileTree]) -> Path:
    """Returns the cache folder that holds some content, and calls `fetch` if it is missing or damaged.

    `identity` must name content that can't change, such as a commit or a digest.
    """
    trees = cache_folder() / "trees"
    pointer = trees / f"{hashlib.sha256(identity.encode()).hexdigest()}.ref"
    if pointer.is_file() and (name := pointer.read_text(errors="replace")).isalnum():
        if checksum_of(read_tree(trees / name)) == f"sha256:{name}":
            return trees / name
        shutil.rmtree(trees / name, ignore_errors=True)
    tree = fetch()
    folder = trees / checksum_of(tree).partition(":")[2]
    if folder.is_dir() and read_tree(folder) != tree:
        shutil.rmtree(folder, ignore_errors=True)
    trees.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=trees, prefix=".new-") as scratch:
        staged = Path(scratch, "tree")
        staged.mkdir()
        for path, content in tree.items():
            (staged / path).parent.mkdir(parents=True, exist_ok=True)
            (staged / path).write_bytes(content)
        try:
            staged.rename(folder)
        except OSError:
            if not folder.is_dir():  # else another run was quicker
                raise
        Path(scratch, "ref").write_text(folder.name)
        Path(scratch, "ref").replace(pointer)
    return folder
