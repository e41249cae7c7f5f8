"""The pure half of every command: load, resolve, and render Flux objects."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace

from stackgen.base.errors import InputError, LimitError, Problem, Problems, past_limit, suggest
from stackgen.compiler.flux.cache import AddonCache
from stackgen.compiler.flux.cluster import render_cluster, render_planned
from stackgen.compiler.flux.context import Name
from stackgen.compiler.flux.neighbours import HubClaims, Neighbours, claims_on_hub
from stackgen.compiler.load.fleet import load_fleet
from stackgen.compiler.resolve.cluster import Resolver
from stackgen.model.files import Files
from stackgen.model.fleet import Cluster, Fleet
from stackgen.model.layout import cluster_in
from stackgen.model.lock import Lock
from stackgen.model.output import RenderedAddon, RenderedCluster
from stackgen.model.plan import ClusterPlan
from stackgen.model.selection import Selection


@dataclass
class Compiled:
    plan: ClusterPlan
    rendered: RenderedCluster


class Compiler:
    """Compiles the clusters of a loaded fleet, one at a time. `problems` starts with what loading found."""

    def __init__(
        self, files: Files, fleet: Fleet, selection: Selection, problems: Problems, *, cached: bool = True
    ) -> None:
        self.files = files
        self.fleet = fleet
        self.selection = selection
        self.problems = problems
        self.resolver = Resolver(fleet, share=cached)
        self.cached = cached
        self._cache = AddonCache(enabled=cached)
        self._neighbours = Neighbours(fleet.hubs, self._claims)
        self._gave_up = False

    @classmethod
    def load(
        cls,
        files: Files,
        selection: Selection,
        lock: Lock | None = None,
        *,
        cached: bool = True,
        lenient: bool = False,
    ) -> Compiler:
        """Read the inputs that the selected clusters need. `lock` stands in for `stackgen.lock`."""
        fleet = load_fleet(files, selection, problems := Problems(), lenient=lenient)
        fleet.lock = lock or fleet.lock
        return cls(files, fleet, selection, problems, cached=cached)

    def using(self, fleet: Fleet) -> Compiler:
        """Return a compiler for a changed copy of the fleet, such as one with other rollout states.

        It starts with no problems: those of the layers that a cluster uses come up when it is compiled.
        """
        return Compiler(self.files, fleet, self.selection, Problems(), cached=self.cached)

    def compile(self, name: str) -> tuple[Compiled | None, list[Problem]]:
        """Compile one cluster, and return it with its problems. With errors there is no result."""
        if self.fleet.spoilt:
            return None, self.fleet.spoilt
        if self._gave_up:  # each could take seconds to reach the same limit
            message = "not checked, since another cluster is past a limit"
            return None, [Problem(message, None, "fix that cluster first", cluster=name)]
        problems, built, cluster = Problems(), None, self.fleet.clusters[name]
        with problems.catching():
            try:
                plan = self.resolver.plan(cluster, problems)
                built = Compiled(plan, render_cluster(plan, self._cache, problems))
                self._neighbours.check(plan, built.rendered, problems)
            except RecursionError:
                hint = "fewer groups or values files must use expressions or !append on one key"
                raise LimitError("too many layers build on each other", cluster.layer.mark, hint) from None
        self._gave_up = past_limit(problems)
        return None if problems.failed else built, _on_cluster(name, problems)

    def compile_some(
        self, name: str, only: Collection[str], names: Mapping[str, Name]
    ) -> tuple[ClusterPlan, dict[str, RenderedAddon], list[Problem]] | None:
        """Plan a standalone cluster, and build `only` some addons, as `Resolver.plan` takes that.

        `names` has each addon's Kustomization. With errors there is no result, and `compile` will say why.
        """
        if self._gave_up:
            return None
        with suppress(InputError, RecursionError):
            plan = self.resolver.plan(self.fleet.clusters[name], problems := Problems(), only)
            if not problems.failed and plan.addons.keys() == names.keys():
                return plan, render_planned(plan, self._cache, names), _on_cluster(name, problems)
        return None

    def _claims(self, cluster: Cluster) -> HubClaims:
        """Return what another cluster owns on the hub, or nothing if it has errors, which it reports."""
        with suppress(InputError):
            plan = self.resolver.plan(cluster, Problems())
            return claims_on_hub(plan, render_cluster(plan, self._cache, Problems()))
        return {}

    @property
    def may_remove(self) -> bool:
        """Tells whether the selection can reach a cluster that left the inventory, and has no labels."""
        globs = self.selection.globs
        return not self.selection.selector.requirements and not (
            globs and self.fleet.cluster_names.issuperset(globs)
        )

    def left_behind(self, folders: Iterable[str]) -> list[str]:
        """Pick the folders of the selected clusters that left the inventory, or changed their hub."""
        fleet, may_remove = self.fleet, self.may_remove

        def is_left(folder: str) -> bool:
            name = cluster_in(folder)
            if name in fleet.clusters:
                return fleet.clusters[name].folder != folder
            return may_remove and name not in fleet.cluster_names and self.selection.includes(name, None)

        return sorted(filter(is_left, set(folders)))

    def require_match(self, removed: list[str] | None = None) -> None:
        """Raise if the selection matches no cluster, nor any `removed` folder. That is likely a typo."""
        names = [*self.fleet.cluster_names, *map(cluster_in, removed or ())]
        for glob in self.selection.globs:
            if not any(Selection((glob,)).includes(name, None) for name in names):
                raise InputError(f"no cluster matches '{glob}'", hint=suggest(glob, names))
        if self.selection.narrows and not (self.fleet.clusters or removed or self.problems.failed):
            if self.fleet.retired:
                raise InputError("only retired clusters match", hint="remove `retired` to work on them again")
            raise InputError(
                f"no cluster matches '{self.selection.selector}'", hint="check the clusters' labels"
            )


def _on_cluster(name: str, problems: Problems) -> list[Problem]:
    return [replace(problem, cluster=name) for problem in dict.fromkeys(problems)]
