"""The files that a Flux source hands to a Kustomization."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase

from pathspec import GitIgnoreSpec

from stackgen.base.errors import InputError
from stackgen.base.tree import dig
from stackgen.deep.content.contents import maps
from stackgen.model.files import inner_path
from stackgen.model.plan import Object

_PLAIN_COPY = re.compile(r"@([\w.-]+)/((?:[^*?\[\]{}]*/)?)([^/{}]*)")


class Artifact(Mapping[str, bytes]):
    """Some of a repository's files. `places` gives each one's path in the repository."""

    def __init__(self, repository: Mapping[str, bytes], places: dict[str, str]) -> None:
        self.repository = repository
        self.places = places

    def __getitem__(self, path: str) -> bytes:
        return self.repository[self.places[path]]

    def __contains__(self, path: object) -> bool:
        return path in self.places

    def __iter__(self) -> Iterator[str]:
        return iter(self.places)

    def __len__(self) -> int:
        return len(self.places)


def checkout(repository: Mapping[str, bytes], ignore: str = "") -> Artifact:
    """Returns what a GitRepository keeps: all but what `.sourceignore` files and its `ignore` exclude."""
    paths = [path for path in repository if ".git" not in path.split("/")]
    lists = sorted((p for p in paths if posixpath.basename(p) == ".sourceignore"), key=lambda p: p.count("/"))
    texts = [(p.removesuffix(".sourceignore"), repository[p].decode("utf-8-sig", "replace")) for p in lists]
    rules = [(folder, GitIgnoreSpec.from_lines(text.splitlines())) for folder, text in [*texts, ("", ignore)]]

    def is_kept(path: str) -> bool:
        verdicts = (
            spec.check_file(path[len(folder) :]).include
            for folder, spec in reversed(rules)
            if path.startswith(folder)
        )
        return not next((verdict for verdict in verdicts if verdict is not None), False)

    return Artifact(repository, {path: path for path in paths if is_kept(path)})


def generated(artifact: Object, sources: Mapping[str, Artifact]) -> Artifact:
    """Returns the files of one entry of an ArtifactGenerator's `artifacts`.

    `sources` has those of its sources that are this repository, by alias.
    """
    places: dict[str, str] = {}
    repository: Mapping[str, bytes] = {}
    for copy in maps(artifact.get("copy")):
        found = _PLAIN_COPY.fullmatch(str(copy.get("from")))
        if found and found[1] not in sources:
            raise InputError("its artifact holds files of another source")
        if not found or copy.get("exclude") or dig(copy, "strategy") not in (None, "Overwrite"):
            raise InputError("its ArtifactGenerator does more than copy files and folders")
        source, target = sources[found[1]], str(copy.get("to")).removeprefix("@artifact")
        repository = source.repository
        for path, copied in _copies(source, found[2], found[3], target):
            places[inner_path(copied)] = source.places[path]
    return Artifact(repository, places)


def _copies(source: Artifact, folder: str, last: str, target: str) -> Iterator[tuple[str, str]]:
    """Yields each copied path with its destination, as `cp -r` would copy it.

    `last` is the last step of what is copied, and may be a glob.
    """
    if folder + last in source and not target.endswith("/"):
        yield folder + last, target
        return
    if not last:
        target, last = f"{target}/{posixpath.basename(folder.rstrip('/'))}", "*"
    for path in (path for path in source if path.startswith(folder)):
        if fnmatchcase(path[len(folder) :].partition("/")[0], last):
            yield path, f"{target}/{path[len(folder) :]}"
