"""Look inside the addons of many clusters, doing each distinct piece of work once."""

from __future__ import annotations

import os
import time
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any

from stackgen.adapters.disk.cache import cache_folder
from stackgen.adapters.parallel import Reporter, map_all, map_batches
from stackgen.adapters.remote.client import Upstream
from stackgen.base.errors import Mark, Problem, Problems
from stackgen.base.tree import locate
from stackgen.compiler.pipeline import Compiled, Compiler
from stackgen.deep.addon import AddonBuild
from stackgen.deep.content.contents import Contents, Remark
from stackgen.deep.content.inputs import AddonInput
from stackgen.deep.content.sides import Side, share, side_of
from stackgen.deep.release import NeedsApisError
from stackgen.deep.sources import Sources
from stackgen.deep.tools.once import Once
from stackgen.deep.tools.runner import Runner
from stackgen.model.flux_names import is_release
from stackgen.model.mirrors import find_images
from stackgen.model.plan import AddonPlan, identify

_MOST_THREADS = 8


class Inspector:
    """A builder of addons' contents, which builds each distinct input once."""

    def __init__(self, upstream: Upstream, runner: Runner, reporter: Reporter, mirrored: bool) -> None:
        self._runner = runner
        self._sources = Sources(upstream)
        self._reporter = reporter
        self._mirrored = mirrored
        self._builds: Once[Contents | None] = Once()

    def look(
        self,
        sides: Mapping[str, Side],
        wanted: Mapping[str, Collection[str]] | None = None,
        *,
        lenient: bool = False,
    ) -> dict[str, dict[str, Contents]]:
        """Builds every addon, or each cluster's `wanted` ones, and returns the contents by cluster and addon.

        `lenient` turns a failed fetch into a remark.
        """
        pool = ThreadPoolExecutor(min(_MOST_THREADS, (os.cpu_count() or 1) + 1))
        jobs: dict[object, Future[Contents]] = {}

        def start(side: Side, name: str) -> Future[Contents]:
            if (key := tuple(map(side.inputs.get, (name, *side.waits_for[name])))) not in jobs:
                jobs[key] = pool.submit(self._contents, side, (name,), lenient)
            return jobs[key]

        found: dict[str, dict[str, Contents]] = {}
        try:
            started = {
                cluster: {x: start(side, x) for x in side.inputs if wanted is None or x in wanted[cluster]}
                for cluster, side in sides.items()
            }
            for cluster, futures in started.items():
                found[cluster] = {name: future.result() for name, future in futures.items()}
                self._reporter.progress("Looking inside", len(found), len(sides))
        finally:
            pool.shutdown(cancel_futures=True)
        return found

    def _contents(self, side: Side, path: tuple[str, ...], lenient: bool) -> Contents:
        """Builds the last addon of `path`, and its dependencies only if a chart asks for their CRDs."""
        given = side.inputs[path[-1]]
        if alone := self._build(given, None, lenient):
            return alone
        others = (x for x in side.waits_for[path[-1]] if x in side.inputs and x not in path)
        apis = frozenset().union(*(self._contents(side, (*path, x), lenient).apis for x in others))
        built = self._build(given, apis, lenient)
        assert built
        return built

    def _build(self, given: AddonInput, apis: frozenset[str] | None, lenient: bool) -> Contents | None:
        def build() -> Contents | None:
            one = AddonBuild(given, self._runner, self._sources, mirrored=self._mirrored, lenient=lenient)
            with suppress(NeedsApisError):
                return one.run(apis)
            return None

        return self._builds.get((given, apis), build)


@contextmanager
def inspecting(reporter: Reporter, *, mirrored: bool = True) -> Iterator[Inspector]:
    """Provides an Inspector, and afterwards closes its connections and tidies its cache."""
    runner = Runner(cache_folder() / "programs")
    with Upstream() as upstream:
        yield Inspector(upstream, runner, reporter, mirrored)
    runner.forget_unused(time.time())


def read_sides(
    compiler: Compiler, clusters: Sequence[str], reporter: Reporter
) -> tuple[dict[str, Side], Problems]:
    """Returns the addons' inputs for those of the clusters that render, and the problems of all."""

    def read(names: Sequence[str]) -> list[tuple[Side | None, list[Problem]]]:
        return [(side_of(built) if built else None, found) for built, found in map(compiler.compile, names)]

    sides, problems = dict[str, Side](), Problems()
    for name, (side, found) in zip(clusters, map_batches(read, clusters, "Rendering", reporter), strict=True):
        problems.add(found)
        sides |= {name: side} if side else {}
    share(sides.values())
    return sides, problems


def remarks_of(cluster: Mapping[str, Contents]) -> list[tuple[str, Remark]]:
    return [(name, remark) for name, contents in cluster.items() for remark in contents.remarks]


def shortfalls(found: Mapping[str, Mapping[str, Contents]]) -> dict[str, list[tuple[str, Remark]]]:
    """Returns, by cluster, only those remarks that keep some content from being known."""
    return {
        name: [(a, r) for a, r in remarks_of(cluster) if r.gap or not (r.warning or r.patch)]
        for name, cluster in found.items()
    }


def as_problems(
    compiler: Compiler, remarks: Mapping[str, Iterable[tuple[str, Remark]]], reporter: Reporter
) -> Problems:
    """Converts each cluster's remarks to problems, placed in the files that set that cluster's addons."""

    def place(cluster: str) -> list[Problem]:
        built, _ = compiler.compile(cluster)
        assert built
        placed = (_problem(built, name, remark) for name, remark in remarks[cluster])
        return [replace(problem, cluster=cluster) for problem in placed if problem]

    wanted = [cluster for cluster, listed in remarks.items() if listed]
    return Problems(problem for found in map_all(place, wanted, "Checking", reporter) for problem in found)


def _problem(built: Compiled, name: str, remark: Remark) -> Problem | None:
    if name not in built.plan.addons:  # it is only in another form of the cluster
        return Problem(remark.message, None, remark.hint, addon=name, warning=remark.warning)
    addon, warning = built.plan.addons[name], remark.warning
    applied = built.rendered.addons[name].applied
    written = next((r for r in applied if not r.made and identify(r.data) == remark.about), None)
    made = (identify(r.data) for r in applied if r.made and is_release(r.data))
    addon = dict(zip(made, addon.releases, strict=False)).get(remark.about, addon) if remark.about else addon
    mark: Mark | None
    if written:
        mark = locate(written.data, *(remark.field or ("spec", *remark.at)), key=True) or written.mark
    elif remark.patch:
        if not addon.part_of and any(each["patch"] == remark.patch.get("patch") for each in addon.patches):
            return None  # it matches the addon's manifests
        mark = _patch_mark(addon, remark)
        warning = not mark  # one from `flux` or `defaults` may be meant for many charts
    elif remark.at[:1] == ("values",):
        mark = locate(addon.values, *remark.at[1:], key=True)
    else:
        mark = addon.at(*(remark.at or ("chart" if addon.spec.chart else "source",)))
    return Problem(remark.message, mark or addon.mark, remark.hint, addon=name, warning=warning)


def _patch_mark(addon: AddonPlan, remark: Remark) -> Mark | None:
    for index, patch in enumerate(addon.spec.patches):
        target = patch.target and patch.target.model_dump(by_alias=True, exclude_none=True)
        if remark.patch and target == remark.patch["target"]:
            return addon.at("patches", index)
    return None


def read_contents(
    compiler: Compiler, clusters: Sequence[str], reporter: Reporter, *, mirrored: bool = True
) -> tuple[dict[str, dict[str, Contents]], Problems]:
    """Returns what the clusters' addons hold, and warnings of what is missing. Errors are raised."""
    compiler.problems.raise_errors()
    sides, problems = read_sides(compiler, clusters, reporter)
    problems.raise_errors()
    with inspecting(reporter, mirrored=mirrored) as inspector:
        found = inspector.look(sides)
    gaps = as_problems(compiler, shortfalls(found), reporter)
    gaps.raise_errors()
    return found, gaps


def images_by_addon(
    compiler: Compiler, clusters: Sequence[str], reporter: Reporter, *, mirrored: bool = True
) -> tuple[dict[str, set[str]], dict[str, Any]]:
    """Returns the images inside each addon's chart or source on any cluster, and the sources' own tags."""
    found, gaps = read_contents(compiler, clusters, reporter, mirrored=mirrored)
    for addon, message in sorted({(problem.addon, problem.message) for problem in gaps}):
        reporter.note(f"warning: the images of {addon} may be incomplete: {message}")
    images: dict[str, set[str]] = {}
    tags: dict[str, Any] = {}
    for name, contents in {pair for cluster in found.values() for pair in cluster.items()}:
        tags |= contents.source_images
        if inner := [item.data for item in contents.items if item.owner]:
            images.setdefault(name, set()).update(find_images(inner))
        elif contents.charts or not contents.whole:
            images.setdefault(name, set())
    return images, tags
