"""Commits that are put together from parts of another, thousands at a time, with no working copy."""

from __future__ import annotations

import hashlib
import os
import re
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from stackgen.adapters.git.checkout import Checkout

FOLDER = "040000"
_SCRATCH = "refs/stackgen/scratch"  # fast-import wants a name; it ends up empty, so it is never written


class Entry(NamedTuple):
    mode: str
    id: str

    @property
    def is_folder(self) -> bool:
        return self.mode == FOLDER

    @property
    def is_link(self) -> bool:
        return self.mode == "120000"


Content = dict[str, Entry]
"""Files and whole folders, by path. None lies inside another."""


class Draft(NamedTuple):
    parent: str | None
    content: Content
    message: str


def list_tree(checkout: Checkout, commit: str, prefix: str) -> dict[str, Entry]:
    """Lists every file and folder under `prefix`, by its path from there."""
    return dict(walk_tree(checkout, commit, prefix))


def walk_tree(checkout: Checkout, commit: str, prefix: str) -> Iterator[tuple[str, Entry]]:
    """Yields what `list_tree` lists. Equal files share their entry, and most of a fleet's are equal."""
    listing = checkout.run("--literal-pathspecs", "ls-tree", "-r", "-t", "-z", commit, prefix or ".")
    entries: dict[bytes, Entry] = {}
    for line in re.finditer(rb"([^\t]+)\t%b([^\0]+)\0|[^\0]+\0" % re.escape(os.fsencode(prefix)), listing):
        header, path = line.groups()
        if header:
            if header not in entries:
                entries[header] = Entry(*map(sys.intern, header.decode().split()[::2]))
            yield os.fsdecode(path), entries[header]


def folders_in_tree(checkout: Checkout, tree: str) -> dict[str, str]:
    """Returns the ids of the folders in a tree, by name; none if there is no such tree."""
    listing = checkout.attempt("ls-tree", "-z", "-d", tree).output.decode(errors="replace")
    entries = (entry.partition("\t") for entry in listing.split("\0")[:-1])
    return {name: header.rpartition(" ")[2] for header, _, name in entries}


def read_tree(checkout: Checkout, name: str, like: str) -> dict[str, Entry]:
    """Returns a tree's entries by name, or none if there is no such tree. `like` is any id."""
    return parse_tree(checkout.read_object(name) or b"", like)


def parse_tree(content: bytes, like: str) -> dict[str, Entry]:
    found = re.findall(rb"(?s)\d+ [^\0]+\0.{%d}" % (len(like) // 2), content)
    return dict(map(_parse_entry, found))


@lru_cache(maxsize=4096)  # a fleet's trees have most of their entries in common
def _parse_entry(entry: bytes) -> tuple[str, Entry]:
    head, _, raw = entry.partition(b"\0")
    mode, _, name = head.partition(b" ")
    return os.fsdecode(name), Entry(mode.decode().zfill(6), raw.hex())


def files_of_tree(checkout: Checkout, tree: str) -> dict[str, bytes]:
    """Returns every file under a tree, by its path from there."""
    files: dict[str, bytes] = {}
    for name, entry in read_tree(checkout, tree, tree).items():
        if entry.is_folder:
            files |= {
                f"{name}/{path}": content for path, content in files_of_tree(checkout, entry.id).items()
            }
        elif entry.mode.startswith("100"):
            files[name] = checkout.read_object(entry.id) or b""
    return files


def blob_id(content: bytes, like: str) -> str:
    """Returns the id that git would give a file, in the hash of the id `like`."""
    return _object_id(b"blob", content, like)


def _object_id(kind: bytes, body: bytes, like: str) -> str:
    algorithm = hashlib.sha1 if len(like) == 40 else hashlib.sha256
    return algorithm(b"%b %d\0%b" % (kind, len(body), body), usedforsecurity=False).hexdigest()


def tree_id(content: Mapping[str, Entry], like: str) -> str:
    """Works out git's id of a tree, in the hash of the id `like`, so a comparison writes nothing."""
    entries: dict[str, Entry] = {}
    folders: dict[str, Content] = {}
    for path, entry in content.items():
        name, _, rest = path.partition("/")
        if rest:
            folders.setdefault(name, {})[rest] = entry
        else:
            entries[name] = entry
    entries |= {name: Entry(FOLDER, tree_id(inside, like)) for name, inside in folders.items()}
    ordered = sorted(entries.items(), key=lambda item: os.fsencode(item[0] + "/" * item[1].is_folder))
    body = b"".join(
        os.fsencode(f"{x.mode.lstrip('0')} {name}\0") + bytes.fromhex(x.id) for name, x in ordered
    )
    return _object_id(b"tree", body, like)


def write_commits(checkout: Checkout, drafts: Sequence[Draft], blobs: Iterable[bytes] = ()) -> list[str]:
    """Writes the commits, and the new files that they name, and returns the commits' ids.

    One process writes them all, unless git is set to sign commits.
    """
    if not drafts:
        return []
    author, committer = (
        os.fsdecode(checkout.run("var", f"GIT_{role}_IDENT", env=checkout.identity)).strip()
        for role in ("AUTHOR", "COMMITTER")
    )
    lines = [line for blob in blobs for line in ("blob", f"data {len(blob)}", os.fsdecode(blob))]
    for mark, draft in enumerate(drafts, 1):
        lines += [f"commit {_SCRATCH}", f"mark :{mark}", f"author {author}", f"committer {committer}"]
        lines += [f"data {len(os.fsencode(draft.message))}", draft.message]
        lines += [f"from {draft.parent}"] if draft.parent else []
        lines += ["deleteall", *(f"M {x.mode} {x.id} {_quoted(path)}" for path, x in draft.content.items())]
        lines += ["", f"get-mark :{mark}", f"reset {_SCRATCH}", ""]
    stream = os.fsencode("\n".join([*lines, "done", ""]))
    commits = checkout.run("fast-import", "--quiet", "--done", stdin=stream).decode().split()
    if checkout.attempt("config", "--type=bool", "commit.gpgSign").output.strip() == b"true":
        return [_signed(checkout, commit, draft) for commit, draft in zip(commits, drafts, strict=True)]
    return commits


def _signed(checkout: Checkout, commit: str, draft: Draft) -> str:
    """Returns the commit with a signature, since a GitRepository with `verify` takes no other."""
    parent = ("-p", draft.parent) if draft.parent else ()
    arguments = ("commit-tree", "-S", *parent, f"{commit}^{{tree}}")
    return checkout.run(*arguments, stdin=os.fsencode(draft.message), env=checkout.identity).decode().strip()


def _quoted(path: str) -> str:
    return '"' + path.replace("\\", r"\\").replace('"', r"\"").replace("\n", r"\n") + '"'
