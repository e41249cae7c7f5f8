"""The guard's memory in git, for when the working copy has lost it."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

from stackgen.adapters.git.checkout import find_checkout
from stackgen.adapters.git.notes import read_note, write_note
from stackgen.model.layout import SPOKES_FOLDER, SPOKES_MARKER, STATE_FILE, SYNC_FILE, folder_of, hub_of

_CONSENTED = "stackgen-removed"


class History:
    """Outside a checkout it knows nothing. Clusters go by their folders here."""

    def __init__(self, output: Path) -> None:
        self._checkout = find_checkout(output)
        self._prefix = self._checkout.relative(output) if self._checkout else ""

    @cached_property
    def _head(self) -> str | None:
        return self._checkout.commit_id() if self._checkout else None

    def folders(self, revision: str = "HEAD") -> list[str]:
        """The folders in the output at a commit."""
        if not self._checkout or not self._head:
            return []
        tops = self._trees(f"{revision}:{self._prefix}")
        marked = self._checkout.read_blobs(f"{tree}:{SPOKES_MARKER}" for tree in tops.values())
        hubs = {name: tree for name, tree in tops.items() if f"{tree}:{SPOKES_MARKER}" in marked}
        spokes = (
            folder_of(name, hub)
            for hub, tree in hubs.items()
            for name in self._trees(f"{tree}:{SPOKES_FOLDER}")
        )
        return [*tops, *spokes]

    def _trees(self, tree: str) -> dict[str, str]:
        """The ids of its folders, by name."""
        assert self._checkout
        listing = self._checkout.attempt("ls-tree", "-z", "-d", tree).output.decode(errors="replace")
        entries = (entry.partition("\t") for entry in listing.split("\0")[:-1])
        return {name: header.rpartition(" ")[2] for header, _, name in entries}

    def committed(self, clusters: Iterable[str]) -> dict[str, bytes]:
        """Each cluster's memory at HEAD."""
        return self._read(dict.fromkeys(clusters, "HEAD"))

    def staged(self, clusters: Iterable[str]) -> dict[str, bytes]:
        """Each cluster's memory in the index."""
        return self._read(dict.fromkeys(clusters, ""))

    def last_committed(self, clusters: Iterable[str]) -> dict[str, bytes]:
        """Each cluster's memory at HEAD, or else just before the commit that deleted it."""
        wanted = set(clusters)
        found = self.committed(wanted)
        deleted = {name: self._deletions.get(name) for name in wanted - found.keys()}
        return found | self._read({name: f"{commit}^" for name, commit in deleted.items() if commit})

    def swept_away(self, clusters: Iterable[str]) -> dict[str, bytes]:
        """The last memory of the folders that went in one commit with a hub of these, or with all output."""
        wanted = set(clusters)
        wanted -= self.committed(wanted).keys()
        deleted = {(name, self._deletions[name]) for name in wanted if name in self._deletions}
        if not deleted:
            return {}
        commits = set() if self._committed_at("HEAD") else {commit for _, commit in deleted}
        emptied = {commit for commit in commits if not self._committed_at(commit)}
        kept = wanted.union(self.folders())
        gone = {
            name: f"{commit}^"
            for name, commit in self._deletions.items()
            if name not in kept and (commit in emptied or (hub_of(name), commit) in deleted)
        }
        return self._read(gone)

    def _committed_at(self, revision: str) -> dict[str, bytes]:
        return self._read(dict.fromkeys(self.folders(revision), revision))

    @cached_property
    def _deletions(self) -> dict[str, str]:
        """The last commit that deleted each cluster's memory."""
        if not self._checkout or not self._head:
            return {}
        pattern = re.sub(r"[*?\[\\]", r"\\\g<0>", self._prefix) + f"**/{STATE_FILE}"
        log = ("log", "-z", "--first-parent", "-m", "--no-renames", "--diff-filter=D", "--name-only")
        commits, commit = dict[str, str](), ""
        for entry in self._checkout.fields(
            *log, "--format=%H", "--no-show-signature", "--", f":(glob){pattern}"
        ):
            if entry.endswith(STATE_FILE):
                name = entry.strip().removeprefix(self._prefix).removesuffix(f"/{STATE_FILE}")
                commits.setdefault(name, commit)
            else:
                commit = entry.strip()
        return commits

    def may_hide_output(self) -> bool:
        """Whether HEAD has no output, and the commits that might have had some are left out of the clone."""
        if not self._checkout or not self._head:
            return False
        if self._checkout.text("rev-parse", "--is-shallow-repository") != "true":
            return False
        oldest = self._checkout.text("rev-list", "--first-parent", "--max-parents=0", "HEAD", "--")
        header = self._checkout.run("cat-file", "commit", oldest).partition(b"\n\n")[0]
        synced = (f"HEAD:{self._prefix}{folder}/{SYNC_FILE}" for folder in self.folders())
        return b"\nparent " in header and not self._checkout.read_blobs(synced)

    def is_ignored(self) -> bool:
        path = f"./{self._prefix}cluster/{SYNC_FILE}"
        return bool(self._checkout and not self._checkout.attempt("check-ignore", "--quiet", path).status)

    def earlier(self, cluster: str) -> list[bytes]:
        """The last few committed versions of a cluster's memory, newest first."""
        if not self._checkout or not self._head:
            return []
        path = f"{self._prefix}{cluster}/{STATE_FILE}"
        commits = self._checkout.text("rev-list", "-10", "HEAD", "--", f":(literal){path}").split()
        return list(self._checkout.read_blobs(f"{commit}:{path}" for commit in commits).values())

    def note_removed(self, clusters: list[str]) -> None:
        """Keep the consent to remove clusters until the removal is committed. It lapses when HEAD moves."""
        if self._checkout and self._head and clusters:
            tokens = {*map(self._token, clusters), self._token("")}
            earlier = self._consented if self._token("") in self._consented else ()  # at this HEAD
            write_note(self._checkout.git_folder / _CONSENTED, sorted(tokens.union(earlier)))

    def was_removed(self, cluster: str) -> bool:
        return self._token(cluster) in self._consented

    @cached_property
    def _consented(self) -> set[str]:
        return set(read_note(self._checkout.git_folder / _CONSENTED)) if self._checkout else set()

    def _token(self, cluster: str) -> str:
        return hashlib.sha256(f"{self._head}:{self._prefix}{cluster}".encode(errors="replace")).hexdigest()

    def _read(self, revisions: dict[str, str]) -> dict[str, bytes]:
        if not revisions or not self._checkout:
            return {}
        names = {
            f"{revision}:{self._prefix}{name}/{STATE_FILE}": name for name, revision in revisions.items()
        }
        return {names[name]: content for name, content in self._checkout.read_blobs(names).items()}
