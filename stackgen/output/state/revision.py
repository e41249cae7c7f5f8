"""The output as it was committed at some revision."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterable
from pathlib import Path

from stackgen.adapters.git.checkout import Checkout, find_checkout
from stackgen.adapters.git.queries import is_shallow, reference_names
from stackgen.adapters.git.trees import blob_id, list_tree
from stackgen.base.errors import InputError, suggest
from stackgen.model.layout import split_path


class Revision:
    def __init__(self, output: Path, name: str) -> None:
        checkout = find_checkout(output)
        if not checkout:
            raise InputError(
                f"{output} is not in a git repository",
                hint="`render --check` compares with the files on disk",
            )
        self._checkout = checkout
        self.commit = checkout.commit_id(name)
        if not self.commit and name != "HEAD":
            raise _unknown(checkout, name)
        self.folders: dict[str, dict[str, str]] = {}  # blob ids by folder and path
        prefix = checkout.relative(output)
        for path, entry in list_tree(checkout, self.commit, prefix).items() if self.commit else ():
            folder, inner = split_path(path)
            if inner and not entry.is_folder:
                self.folders.setdefault(folder, {})[inner] = entry.id

    def blob_id(self, content: bytes) -> str:
        return blob_id(content, self.commit or "")

    def read(self, ids: Iterable[str]) -> dict[str, bytes]:
        return self._checkout.read_blobs(set(ids))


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
