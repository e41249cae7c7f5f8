"""Every check, and no writing."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from stackgen.errors import InputError, Problem, Problems
from stackgen.explain.unused import warn_of_idle_groups, warn_of_unread_vars
from stackgen.manifests.collect import SUFFIXES
from stackgen.manifests.crds import Definitions
from stackgen.model.selection import Selection
from stackgen.workflows.build import Builder, Built
from stackgen.workflows.parallel import Reporter, map_all
from stackgen.yamlio.read import read_all
from stackgen.yamlio.text import decode


def validate(
    root: Path, selection: Selection, crds: Sequence[Path], reporter: Reporter
) -> tuple[int, Problems]:
    """How many clusters were checked, and what was found."""
    try:
        definitions = Definitions(document for path in crds for document in _crd_documents(path))
        builder = Builder(root, selection)
        builder.require_match()
    except InputError as error:
        return 0, Problems(error.problems)
    fleet, problems = builder.fleet, builder.problems

    def check(name: str) -> tuple[list[Problem], set[str]]:
        builder.files.opened.clear()
        built, found = builder.build(name)
        if built and crds:
            found += [replace(problem, cluster=name) for problem in _against(definitions, built)]
        return found, set(builder.files.opened)

    opened = set(builder.files.opened)
    for found, files in map_all(check, list(fleet.clusters), "Checking", reporter):
        problems.add(found)
        opened |= files
    if not selection.narrows and not problems.failed:
        warn_of_idle_groups(fleet, problems)
        warn_of_unread_vars(fleet, opened, problems)
    return len(fleet.clusters), problems


def _crd_documents(path: Path) -> Iterator[Any]:
    files = (
        sorted(file for file in path.rglob("*") if file.name.endswith(SUFFIXES)) if path.is_dir() else [path]
    )
    texts = {str(file.resolve()): decode(file.read_bytes(), str(file.resolve())) for file in files}
    texts = {name: text for name, text in texts.items() if "CustomResourceDefinition" in text}
    if not texts:
        raise InputError(
            f"there are no CRDs in {path}", hint="a `flux bootstrap` repo has Flux's in gotk-components.yaml"
        )
    for name, text in texts.items():
        yield from read_all(text, name)


def _against(definitions: Definitions, built: Built) -> Problems:
    problems = Problems()
    for data in built.rendered.sync:
        definitions.check(data, built.plan.cluster.layer.mark, problems, "")
    for name, addon in built.rendered.addons.items():
        mark = built.plan.addons[name].mark
        for data in (addon.kustomization, *addon.made):
            definitions.check(data, mark, problems, name)
        for resource in addon.applied:
            if not resource.made and not resource.patched:  # what patches do to lists is not worked out
                definitions.check(resource.data, resource.mark or mark, problems, name)
    return problems
