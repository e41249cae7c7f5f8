"""What must change beside a fleet, because it names the old repository's paths."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from stackgen.base.errors import InputError, Mark, join_names
from stackgen.base.patterns import whole_match
from stackgen.base.tree import dig
from stackgen.compiler.manifests.secrets import is_encrypted_file
from stackgen.deep.content.chart import read_map
from stackgen.deep.content.contents import maps
from stackgen.features.importers.flux.notes import MARKER
from stackgen.features.importers.flux.old import OldCluster, Skip
from stackgen.model.files import FileTree
from stackgen.model.plan import identify

_RENOVATE = re.compile(r"(?:\.git(?:hub|lab)/)?\.?renovate(?:rc)?(?:\.json5?)?")


def beside(olds: list[OldCluster], written: FileTree, root: Path, repository: Path) -> Iterator[Skip]:
    """Yields what to change in image automation, SOPS rules and Renovate, now that files are elsewhere."""
    top, files = repository.resolve(), olds[0].repository
    prefix = f"{root.relative_to(top).as_posix()}/".removeprefix("./") if root.is_relative_to(top) else ""
    placed = {prefix + path: content for path, content in written.items()}
    marked = (path for path, content in written.items() if MARKER.search(content.decode(errors="ignore")))
    if folders := sorted({f"./{prefix}{path.partition('/')[0]}" for path in marked}):
        found = (x for old in olds for x in old.objects() if x["kind"] == "ImageUpdateAutomation")
        where = folders[0] if len(folders) == 1 else f"{folders[0]}, with a second one for {folders[1]}"
        advice = (
            f"the markers are in the fleet's inputs: after the hand-over set spec.update.path to {where}, "
            "in the fleet's repository; it must not reach the output, which CI renders after each commit"
        )
        for subject in sorted({str(identify(data)) for data in found}) or ["Image automation"]:
            yield Skip(subject, advice)
    yield from _sops(files, [path for path, content in placed.items() if is_encrypted_file(content)])
    for path in filter(_RENOVATE.fullmatch, files) if written else ():
        advice = (
            "its flux manager reads no stack; extend stackgen's preset (docs/ci.md), and ignore the output"
        )
        yield Skip("Renovate", advice, Mark(path))


def _sops(files: Mapping[str, bytes], encrypted: list[str]) -> Iterator[Skip]:
    configs = sorted((path for path in files if posixpath.basename(path) == ".sops.yaml"), key=len)
    rules = maps(dig(read_map(files[".sops.yaml"]), "creation_rules")) if ".sops.yaml" in files else []
    missed = [path for path in encrypted if not any(_matches(x.get("path_regex"), path) for x in rules)]
    if configs and missed:
        advice = (
            f"no creation rule at the top has a path_regex for {join_names(missed)}; add one for their keys"
        )
        yield Skip("SOPS", advice, Mark(configs[0]))


def _matches(pattern: object, path: str) -> bool:
    with suppress(InputError):
        return not pattern or bool(whole_match(f".*(?:{pattern}).*")(path))
    return False
