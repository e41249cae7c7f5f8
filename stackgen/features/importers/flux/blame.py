"""Which addon, and which of its releases, an error in a drafted fleet comes from."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from stackgen.base.errors import InputError, Mark, Problem
from stackgen.base.tree import dig
from stackgen.features.importers.flux.assemble import Drafts
from stackgen.features.importers.flux.notes import documents
from stackgen.model.files import FileTree
from stackgen.model.plan import Identity

Failures = dict[str, tuple[str, set[Identity]]]
"""By addon: why it fails, and the releases that are to blame, if any."""


def blame_errors(problems: Iterable[Problem], drafts: Drafts, files: FileTree) -> Failures:
    """Returns the drafts that have errors. It raises the errors if none of them is about a draft."""
    errors, failures = [problem for problem in problems if not problem.warning], Failures()
    for problem in errors:
        addon, entry = _written_at(problem.mark, files) if problem.mark else ("", None)
        named = problem.addon.partition("/")[0]
        addon, entry = (addon, entry) if addon in drafts and named in ("", addon) else (named, None)
        if addon in drafts:
            found = (x.releases.get(entry or addon) for x in drafts[addon].values() if entry is not None)
            failures.setdefault(addon, (problem.message, set()))[1].update(held[0] for held in found if held)
    if errors and not failures:
        raise InputError.of(errors)
    return failures


def _written_at(mark: Mark, files: FileTree) -> tuple[str, str | None]:
    """Returns the addon whose settings are at a place, and its entry of `charts`, or "" for its own keys."""
    if mark.file.split("/")[2:3] == ["values"]:
        addon, _, entry = mark.file.split("/", 3)[3].removesuffix(".yaml").partition("/")
        return addon, entry
    for document in documents(files.get(mark.file, b"")):
        if addon := _key_at(addons := dig(document.data, "addons"), mark):
            key = _key_at(addons[addon], mark)
            if key == "charts":
                return addon, _key_at(addons[addon]["charts"], mark)
            return addon, None if key in ("manifests", "dependsOn") else ""
    return "", None


def _key_at(node: Any, mark: Mark) -> str:
    above = [key for key, (start, _) in getattr(node, "places", {}).items() if start.line <= mark.line]
    return above[-1] if above else ""
