"""One cluster, for the commands that answer questions about it."""

from __future__ import annotations

import glob
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from stackgen.adapters.disk.files import DiskFiles
from stackgen.base.errors import InputError, Problems, join_names, suggest
from stackgen.compiler.pipeline import Compiled, Compiler
from stackgen.compiler.resolve.charts import charts_of
from stackgen.compiler.resolve.layering import MergedAddon
from stackgen.compiler.resolve.management import is_management
from stackgen.compiler.resolve.scope import Scope
from stackgen.features.review.explain.presence import addon_names, addon_reason, switch_reason
from stackgen.model.fleet import Cluster, Fleet, StackRef
from stackgen.model.selection import Selection


class _Loaded(NamedTuple):
    compiler: Compiler
    scope: Scope
    stacks: dict[str, StackRef]


def _load(root: Path, selection: Selection) -> _Loaded:
    compiler = Compiler.load(DiskFiles(root), selection)
    compiler.require_match()
    compiler.problems.raise_errors()
    clusters = compiler.fleet.clusters
    if len(clusters) != 1:
        raise InputError("name one cluster", hint=suggest("", clusters, "" if clusters else "add one"))
    (cluster,) = clusters.values()
    problems = Problems()
    with problems.catching():
        scope, stacks = compiler.resolver.scopes.of(cluster, problems)
    Problems(replace(problem, cluster=cluster.name) for problem in problems).raise_errors()
    return _Loaded(compiler, scope, stacks)


class Inspection:
    """The one cluster that a selection names. It is loaded when it is first asked about."""

    def __init__(self, root: Path, selection: Selection) -> None:
        self._root = root
        self._selection = selection

    @cached_property
    def _loaded(self) -> _Loaded:
        return _load(self._root, self._selection)

    @cached_property
    def scope(self) -> Scope:
        return self._loaded.scope

    @property
    def compiler(self) -> Compiler:
        return self._loaded.compiler

    @property
    def fleet(self) -> Fleet:
        return self._loaded.compiler.fleet

    @property
    def cluster(self) -> Cluster:
        return self._loaded.scope.cluster

    @property
    def stacks(self) -> dict[str, StackRef]:
        return self._loaded.stacks

    @classmethod
    def of(cls, root: Path, cluster: str, addon: str | None = None) -> Inspection:
        """Inspects a cluster by name. If `addon` is a hub's management addon, the scope is its release's."""
        inspection = cls(root, Selection((glob.escape(cluster),)))
        addon = addon and addon.partition("/")[0]
        if addon and addon not in inspection.scope.addons and not inspection.scope.spoke:
            inspection._enter_release(addon)
        return inspection

    def _enter_release(self, addon: str) -> None:
        """Switches to the scope that holds a hub's management addon; each release has its own."""
        resolver = self._loaded.compiler.resolver
        for stack in resolver.scopes.releases_for(self.scope, Problems()):
            scope = resolver.scopes.for_management(self.cluster.name, stack, Problems())
            for merged in list(filter(is_management, scope.addons.values())):
                if addon == f"{stack.id}-{merged.name}":
                    self.scope, scope.addons[addon] = scope, merged

    def require_known(self, addon: str) -> None:
        if addon not in (names := addon_names(self.fleet, self.scope)):
            raise InputError(f"there is no addon '{addon}'", hint=suggest(addon, names))

    def addon(self, name: str, *, present: bool = False) -> MergedAddon:
        """Returns an addon of the cluster, or raises with the reason why it is not there.

        With `present`, it also raises for one that is switched off or waits.
        """
        self.require_known(name)
        reason = addon_reason(name, self.fleet, self.scope)
        if name not in self.scope.addons or (present and not reason.holds):
            raise InputError(f"'{name}' is not on {self.cluster.name}", reason.mark, reason.why)
        return self.scope.addons[name]

    def chart(self, address: str, *, present: bool = False) -> MergedAddon:
        """Returns the entry of `charts` that `ADDON/NAME` names, or raises as `addon` does."""
        name, _, key = address.partition("/")
        addon = self.addon(name, present=present)
        charts = charts_of(addon, self.scope.layering)
        if key not in charts:
            hint = suggest(
                key, charts, f"it has {join_names(list(charts))}" if charts else f"write just {name}"
            )
            raise InputError(f"'{name}' has no chart '{key}' on {self.cluster.name}", addon.mark, hint)
        if present and not (reason := switch_reason(charts[key], self.scope)).holds:
            raise InputError(f"'{address}' is not on {self.cluster.name}", reason.mark, reason.why)
        return charts[key]

    def build(self) -> Compiled:
        built, problems = self._loaded.compiler.compile(self.cluster.name)
        if not built:
            raise InputError.of(problems)
        return built
