"""The output as it was committed at some revision."""

from __future__ import annotations

import hashlib
import re
import shlex
from collections.abc import Iterable
from pathlib import Path

from stackgen.adapters.git.checkout import Checkout, find_checkout, literal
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
        for entry in (
            checkout.fields("ls-tree", "-r", "-z", self.commit, "--", literal(prefix)) if self.commit else ()
        ):
            header, _, path = entry.partition("\t")
            folder, inner = split_path(path.removeprefix(prefix))
            if inner:
                self.folders.setdefault(folder, {})[inner] = header.rpartition(" ")[2]

    def blob_id(self, content: bytes) -> str:
        algorithm = hashlib.sha256 if len(self.commit or "") == 64 else hashlib.sha1
        return algorithm(b"blob %d\0%b" % (len(content), content), usedforsecurity=False).hexdigest()

    def read(self, ids: Iterable[str]) -> dict[str, bytes]:
        return self._checkout.read_blobs(set(ids))


def _unknown(checkout: Checkout, name: str) -> InputError:
    known = checkout.text("for-each-ref", "--format=%(refname:short)").split()
    hint = suggest(name, ["HEAD", *known])
    if checkout.text("rev-parse", "--is-shallow-repository") == "true":
        branch = shlex.quote(name.removeprefix("origin/"))
        command = f"git fetch --depth=1 origin {branch}:refs/remotes/origin/{branch}` and use origin/{branch}"
        if re.fullmatch("[0-9a-f]{40,}", name):
            command = f"git fetch --depth=1 origin {name}`"
        elif re.search("[~^]|^[0-9a-f]{7,}$", name):
            command = "git fetch --unshallow`"
        hint = f"this clone is shallow; run `{command}"
    return InputError(f"there is no revision '{name}'", hint=hint)
