"""Every check, and no writing."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from stackgen.adapters.disk.files import DiskFiles
from stackgen.adapters.parallel import Reporter, map_all
from stackgen.base.errors import InputError, Problem, Problems
from stackgen.compiler.manifests.collect import SUFFIXES
from stackgen.compiler.manifests.crds import Definitions
from stackgen.compiler.pipeline import Compiled, Compiler
from stackgen.features.review.explain.unused import warn_of_idle_groups, warn_of_unread_vars
from stackgen.model.selection import Selection
from stackgen.yamlio.read import read_all
from stackgen.yamlio.text import decode

if TYPE_CHECKING:
    from stackgen.features.deep.inspector import Side


class Depth(NamedTuple):
    """Asks for a look inside charts and sources."""

    reports: Sequence[Path]
    fail_on: str


class Validation(NamedTuple):
    clusters: int
    problems: Problems
    vulnerable: Problems  # what the scan reports rule out


def validate(
    root: Path, selection: Selection, crds: Sequence[Path], reporter: Reporter, depth: Depth | None = None
) -> Validation:
    if depth:
        from stackgen.features.deep.inspector import side_of
        from stackgen.features.deep.validate import check_inside, read_reports

    try:
        scans = read_reports(depth.reports) if depth else []
        definitions = Definitions(document for path in crds for document in _crd_documents(path))
        compiler = Compiler.load(files := DiskFiles(root), selection)
        compiler.require_match()
    except InputError as error:
        return Validation(0, Problems(error.problems), Problems())
    fleet, problems = compiler.fleet, compiler.problems

    def check(name: str) -> tuple[list[Problem], set[str], Side | None]:
        files.opened.clear()
        built, found = compiler.compile(name)
        if built and crds:
            found += [replace(problem, cluster=name) for problem in _against(definitions, built)]
        return found, set(files.opened), side_of(built) if built and depth else None

    opened = set(files.opened)
    names, sides = list(fleet.clusters), dict[str, "Side"]()
    for name, (found, read, side) in zip(names, map_all(check, names, "Checking", reporter), strict=True):
        sides |= {name: side} if side else {}
        problems.add(found)
        opened |= read
    if not selection.narrows and not problems.failed:
        warn_of_idle_groups(fleet, problems)
        warn_of_unread_vars(fleet, files, opened, problems)
    vulnerable = Problems()
    if depth:
        found, vulnerable = check_inside(compiler, sides, scans, depth.fail_on, reporter)
        problems.add(found)
    return Validation(len(names), problems, vulnerable)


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


def _against(definitions: Definitions, built: Compiled) -> Problems:
    problems = Problems()
    for data in built.rendered.own:
        definitions.check(data, built.plan.cluster.layer.mark, problems, "")
    for name, addon in built.rendered.addons.items():
        mark = built.plan.addons[name].mark
        for data in (addon.kustomization, *addon.made):
            definitions.check(data, mark, problems, name)
        for resource in addon.applied:
            if not resource.made and not resource.patched:  # what patches do to lists is not worked out
                definitions.check(resource.data, resource.mark or mark, problems, name)
    return problems
