"""A git repository of reports. Each writer has a branch of its own, so no two ever collide."""

from __future__ import annotations

import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from stackgen.adapters.git.checkout import Checkout

_BRANCHES = "refs/heads/reports/"
_FILE = "report.json"
_FETCH = ("fetch", "--quiet", "--depth=1", "--no-tags", "--no-auto-gc", "--")
_QUIET = {"GIT_TERMINAL_PROMPT": "0"}
_HINT = "check the URL and git's credentials"


@contextmanager
def _scratch() -> Iterator[Checkout]:
    """Makes a new repository each time, so that nothing grows or can be left broken."""
    with tempfile.TemporaryDirectory(prefix="stackgen-reports-") as folder:
        repository = Checkout(Path(folder), timeout=120)
        repository.run("init", "--quiet", "--bare", "--template=")
        yield repository


def push_report(url: str, writer: str, content: bytes, message: str) -> None:
    branch = _BRANCHES + re.sub(r"[^\w.-]|^\.|\.(?=\.|lock$|$)", lambda m: f"%{ord(m[0]):02X}", writer)
    with _scratch() as repository:
        fetch = repository.attempt(*_FETCH, url, branch, env=_QUIET)
        parent = () if fetch.status else ("-p", "FETCH_HEAD")
        blob = repository.run("hash-object", "-w", "--stdin", stdin=content).decode().strip()
        tree = repository.run("mktree", stdin=f"100644 blob {blob}\t{_FILE}\n".encode()).decode().strip()
        commit = repository.run("commit-tree", *parent, tree, stdin=message.encode(), env=repository.identity)
        repository.run(
            "push", "--quiet", "--", url, f"{commit.decode().strip()}:{branch}", env=_QUIET, hint=_HINT
        )


def fetch_reports(url: str, most: int) -> dict[str, bytes | None]:
    """Returns the newest report of each writer, by branch. One of more than `most` bytes is None."""
    with _scratch() as repository:
        if repository.run("ls-remote", "--", url, f"{_BRANCHES}*", env=_QUIET, hint=_HINT):
            repository.run(*_FETCH, url, f"{_BRANCHES}*:{_BRANCHES}*", env=_QUIET, hint=_HINT)
        branches = repository.text("for-each-ref", "--format=%(refname:short)").split()
        names = [f"{branch}:{_FILE}" for branch in branches]
        asked = os.fsencode("".join(f"{name}\n" for name in names))
        sizes = repository.run("cat-file", "--batch-check=%(objectsize)", stdin=asked).splitlines()
        big = dict.fromkeys(
            x for x, size in zip(names, sizes, strict=True) if size.isdigit() and int(size) > most
        )
        return {**repository.read_blobs(name for name in names if name not in big), **big}
