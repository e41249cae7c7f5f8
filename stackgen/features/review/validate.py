"""Every check, and no writing."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from stackgen.adapters.disk.files import DiskFiles, read_limited
from stackgen.adapters.parallel import Reporter, map_all
from stackgen.base import limits
from stackgen.base.errors import InputError, Problem, Problems
from stackgen.compiler.manifests.collect import SUFFIXES
from stackgen.compiler.manifests.crds import Definitions
from stackgen.compiler.pipeline import Compiled, Compiler
from stackgen.compiler.resolve.channels import empty_wave_problems, previews
from stackgen.features.review.explain.unused import warn_of_idle_groups, warn_of_unread_vars
from stackgen.model.selection import Selection
from stackgen.yamlio.read import read_all
from stackgen.yamlio.text import decode

if TYPE_CHECKING:
    from stackgen.deep.content.sides import Side
    from stackgen.features.deep.checks.scans import Scan


class Depth(NamedTuple):
    """Asks for a look inside charts and sources."""

    reports: Sequence[Path]
    fail_on: str
    sample: int | None = None  # the most clusters to build
    kubernetes: str | None = None  # a later version, to check the clusters on


class Validation(NamedTuple):
    clusters: int
    problems: Problems
    vulnerable: Problems  # what the scan reports rule out


def validate(
    root: Path, selection: Selection, crds: Sequence[Path], reporter: Reporter, depth: Depth | None = None
) -> Validation:
    """Checks the selected clusters, and then those that follow channels with what they will be given."""
    if depth:
        from stackgen.features.deep.validate import read_reports

    try:
        scans = read_reports(depth.reports) if depth else []
        definitions = Definitions(document for path in crds for document in _crd_documents(path))
        compiler = Compiler.load(files := DiskFiles(root), selection)
        compiler.require_match()
    except InputError as error:
        return Validation(0, Problems(error.problems), Problems())
    fleet, problems = compiler.fleet, compiler.problems
    checker = _Checker(files, definitions if crds else None, depth, reporter, set(files.opened))
    found, vulnerable = checker.check(compiler, list(fleet.clusters), scans)
    problems.add([*found, *empty_wave_problems(fleet)])
    for preview in previews(fleet):
        broken = {problem.cluster for problem in problems if not problem.warning}
        names = [name for name in preview.clusters if name not in broken]
        found, _ = checker.check(compiler.using(preview.fleet), names, [])
        problems.add(preview.explain(problem for problem in found if not problem.warning))
    if not selection.narrows and not problems.failed:
        warn_of_idle_groups(fleet, problems)
        warn_of_unread_vars(fleet, files, checker.opened, problems)
    return Validation(len(fleet.clusters), problems, vulnerable)


@dataclass(frozen=True)
class _Checker:
    files: DiskFiles
    definitions: Definitions | None
    depth: Depth | None
    reporter: Reporter
    opened: set[str]  # the files that all checks so far have read

    def check(self, compiler: Compiler, names: list[str], scans: list[Scan]) -> tuple[Problems, Problems]:
        """Returns the problems of these clusters, and what the scans rule out on them."""
        depth, version = self.depth, self.depth and self.depth.kubernetes
        if depth:
            from stackgen.deep.content.sides import side_of
            from stackgen.features.deep.upgrade import on_kubernetes, upgraded
            from stackgen.features.deep.validate import check_inside, check_upgrade, sampled
        later = on_kubernetes(compiler, version) if version else compiler

        def one(name: str) -> tuple[list[Problem], set[str], Side | None, Side | None]:
            self.files.opened.clear()
            built, found = compiler.compile(name)
            if built and self.definitions:
                found += [replace(problem, cluster=name) for problem in _against(self.definitions, built)]
            then, blocking = upgraded(built, later, version) if built and version else (None, [])
            return found + blocking, set(self.files.opened), side_of(built) if built and depth else None, then

        problems, sides, ahead = Problems(), dict[str, "Side"](), dict[str, "Side"]()
        results = map_all(one, names, "Checking", self.reporter)
        for name, (found, read, side, then) in zip(names, results, strict=True):
            sides |= {name: side} if side else {}
            ahead |= {name: then} if then else {}
            problems.add(found)
            self.opened.update(read)
        if not depth:
            return problems, Problems()
        if version:
            chosen = sampled(ahead, depth.sample, problems)
            problems.add(check_upgrade(compiler, sides, chosen, version, self.reporter))
            return problems, Problems()
        chosen = sampled(sides, depth.sample, problems)
        found, vulnerable = check_inside(compiler, chosen, scans, depth.fail_on, self.reporter)
        problems.add(found)
        return problems, vulnerable


def _crd_documents(path: Path) -> Iterator[Any]:
    files = (
        sorted(file for file in path.rglob("*") if file.name.endswith(SUFFIXES)) if path.is_dir() else [path]
    )
    texts = {}
    for file in (file for file in files if not file.is_dir()):
        name, content = str(file.resolve()), read_limited(file, limits.FILE_BYTES, "split the file")
        if "CustomResourceDefinition" in (text := decode(content, name)):
            texts[name] = text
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
