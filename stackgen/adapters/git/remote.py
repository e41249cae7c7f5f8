"""Someone else's git repository. Git itself finds the credentials, proxies and certificates."""

from __future__ import annotations

import os
import tempfile
from pathlib import Path

from stackgen.adapters.git.checkout import Checkout
from stackgen.base import limits
from stackgen.base.errors import InputError
from stackgen.model.files import FileTree

_QUIET = {"GIT_TERMINAL_PROMPT": "0"}
_HINT = "check the URL, and that git can read it without asking for a password"
_TIMEOUT = 600


def list_references(url: str) -> dict[str, str]:
    """Returns the commit of each `refs/heads/…` and `refs/tags/…`."""
    anywhere = Checkout(Path(tempfile.gettempdir()), timeout=_TIMEOUT)
    listing = os.fsdecode(anywhere.run("ls-remote", "--heads", "--tags", "--", url, env=_QUIET, hint=_HINT))
    pairs = sorted((line.partition("\t")[::2] for line in listing.splitlines()), key=lambda pair: pair[1])
    return {
        name.removesuffix("^{}"): commit for commit, name in pairs
    }  # an annotated tag's commit sorts last


def files_at(url: str, commit: str) -> FileTree:
    """Fetches a commit's files, without symlinks and submodules, as in Flux's artifact."""
    with tempfile.TemporaryDirectory(prefix="stackgen-fetch-") as folder:
        clone = Checkout(Path(folder), timeout=_TIMEOUT)
        clone.run("init", "--quiet", "--bare", "--template=")
        if clone.attempt("fetch", "--quiet", "--depth=1", "--", url, commit, env=_QUIET).status:
            clone.run(
                "fetch",
                "--quiet",
                "--",
                url,
                "refs/heads/*:refs/heads/*",
                "refs/tags/*:refs/tags/*",
                env=_QUIET,
                hint=_HINT,
            )
        entries = [
            entry.partition("\t")[::2] for entry in clone.fields("ls-tree", "-r", "-z", "--long", commit)
        ]
        kept = {
            path: header.split() for header, path in entries if header.startswith("100") and _is_safe(path)
        }
        if sum(int(fields[3]) for fields in kept.values()) > limits.UNPACKED_BYTES:
            raise InputError(
                f"{url} holds more than {limits.UNPACKED_BYTES >> 20} MiB", hint="use a smaller repository"
            )
        blobs = clone.read_blobs({fields[2] for fields in kept.values()})
        return {path: blobs[fields[2]] for path, fields in kept.items()}


def _is_safe(path: str) -> bool:
    return {"", ".", "..", ".git"}.isdisjoint(path.lower().split("/"))
