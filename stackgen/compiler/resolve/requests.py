"""What clusters and stacks refer to upstream, for `lock` and `release` to pin."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property, reduce
from typing import Any

from stackgen.base.errors import InputError, Problems
from stackgen.base.tree import ABSENT, Map, Seq, Template, derive, locate, sequence
from stackgen.compiler.resolve.addon import AddonResolver
from stackgen.compiler.resolve.charts import charts_of
from stackgen.compiler.resolve.choice import choose_early, choose_working_copy, lacks_channel
from stackgen.compiler.resolve.evaluate import Evaluator
from stackgen.compiler.resolve.layering import MergedAddon
from stackgen.compiler.resolve.management import is_management
from stackgen.compiler.resolve.merge import merge
from stackgen.compiler.resolve.pins import takes_fleet_pin
from stackgen.compiler.resolve.scope import Scope
from stackgen.compiler.resolve.scopes import Scopes
from stackgen.compiler.resolve.variables import Variables
from stackgen.compiler.resolve.waiting import held_back
from stackgen.model.fleet import Cluster, Fleet, Layer, Stack
from stackgen.model.lock import Request
from stackgen.model.stack_release import release_of

_CONTENT = ("chart", "source", "manifests")
_MANNER = ("vendor", "format", "floating")


class Requests:
    def __init__(self, fleet: Fleet, addons: AddonResolver) -> None:
        self._fleet = fleet
        self._addons = addons

    @cached_property
    def _today(self) -> Scopes:
        return Scopes(self._fleet, choose_early)

    @cached_property
    def _next_release(self) -> Scopes:
        return Scopes(self._fleet, choose_working_copy)

    def of_cluster(self, cluster: Cluster, problems: Problems) -> tuple[list[Request], bool]:
        """Returns what the cluster's addons refer to upstream, and whether it has images to mirror."""
        with problems.catching():
            scope, stacks = self._today.of(cluster, problems)
            sourcing = self._today.sourcing(scope)
            mirrored = sourcing.mirrors.for_images or (sourcing.hub and sourcing.hub.mirrors.for_images)
            renders = not any(lacks_channel(self._fleet, name, choice) for name, choice in stacks.items())
            return self._of_scope(self._today, scope, problems), bool(mirrored) and renders
        return [], False

    def _of_scope(self, scopes: Scopes, scope: Scope, problems: Problems) -> list[Request]:
        wanted = [addon for addon in scope.addons.values() if not is_management(addon)]
        waiting = held_back(scope, wanted, Problems())
        found = self._of_addons((x for x in wanted if x.name not in waiting), scope, problems)
        found += self._of_addons((x for x in wanted if x.name in waiting), scope, Problems())
        for stack in scopes.releases_for(scope, problems):
            theirs = scopes.for_management(scope.cluster.hub or scope.cluster.name, stack, problems)
            found += self._of_addons(filter(is_management, theirs.addons.values()), theirs, problems)
        return found

    def _of_addons(self, addons: Iterable[MergedAddon], scope: Scope, problems: Problems) -> list[Request]:
        found: list[Request] = []
        floating = self._today.sourcing(scope).floating
        for merged in (addon for addon in addons if not addon.broken):
            with problems.catching(merged.name):
                if scope.is_present(merged):
                    asked = self._addons.requests(merged, scope.for_addon(merged), floating)
                    frozen = scope.frozen_pins(merged).pins
                    found += [x for _, x in asked if x.key not in frozen and takes_fleet_pin(x)]
                    found += self._of_addons(charts_of(merged, scope.layering).values(), scope, problems)
        return found

    def of_stack(self, stack: Stack, warnings: Problems) -> list[Request]:
        """Returns what a release of the stack would refer to, and warns of what can't be told.

        What depends on the cluster is asked of each that runs the stack, in whichever release.
        """
        found: list[Request] = []
        untold: list[tuple[str, Map, InputError]] = []
        evaluator = Evaluator(names := dict[str, Any](), self._fleet.files, set())
        lineup = self._today.layering.lineup([stack])
        names["vars"] = Variables(reduce(merge, (x.vars for x in lineup.layers), ABSENT), evaluator)
        empty_cluster = ((Layer("cluster", "", stack.layer.mark),),)
        addons = list(self._today.layering.addons(lineup, empty_cluster, Problems()).values())
        with warnings.catching():
            addons += [chart for x in addons for chart in charts_of(x, self._today.layering).values()]
        for merged in addons:
            for part in _parts(merged.settings):
                try:
                    asked = self._addons.requests(replace(merged, settings=part, memo={}), evaluator, False)
                    found += [x for _, x in asked if not (x.mark and release_of(x.mark.file))]
                except InputError as error:
                    untold += [(merged.name, part, error)] if _may_be_remote(part) else []
        if untold:
            asked_for, told = self._of_users(stack)
            found += asked_for
            for name, part, failure in (each for each in untold if each[0].partition("/")[0] not in told):
                message = f"no cluster tells what '{name}' refers to, so it is skipped: {failure}"
                key = next(key for key in _CONTENT if key in part)
                warnings.warn(
                    message, locate(part, key), "give the stack to a cluster that has those vars", name
                )
        return found

    def _of_users(self, stack: Stack) -> tuple[list[Request], set[str]]:
        """Returns what the working copy refers to on the stack's clusters, and the addons that some tells."""
        found, told, scopes = dict[object, Request](), set[str](), self._next_release
        for cluster in self._fleet.clusters.values():
            problems = Problems()
            with problems.catching():
                if stack.name not in scopes.layering.stacks(scopes.layering.tiers(cluster)):
                    continue
                scope, _ = scopes.of(cluster, problems)
                for request in self._of_scope(scopes, scope, problems):
                    if request.mark and stack.holds(request.mark.file):
                        found[request.key, request.mark, request.addon] = request
                failed = {problem.addon.partition("/")[0] for problem in problems if not problem.warning}
                addons = (*scope.addons.values(), *scope.management.values())
                told |= {addon.instance_of or addon.name for addon in addons if addon.name not in failed}
        return list(found.values()), told


def _parts(settings: Map) -> Iterator[Map]:
    """Yields an addon's settings for each thing that it refers to, so that one can't hide another."""
    manner = {key: settings[key] for key in _MANNER if key in settings}
    for key in (key for key in _CONTENT if key in settings):
        node = settings[key]
        if key != "manifests" or not isinstance(node, Seq):
            yield derive({**manner, key: node}, settings)
            continue
        for entry, place in zip(node, node.places, strict=True):
            yield derive({**manner, key: sequence([entry], [place])}, settings)


def _may_be_remote(part: Map) -> bool:
    """Tells whether a part is anything but a manifest whose path starts as only a file's does."""
    entry = part["manifests"][0] if isinstance(part.get("manifests"), Seq) else None
    entry = entry.get("path") if isinstance(entry, dict) and "url" not in entry else entry
    text = entry.text if isinstance(entry, Template) else entry
    return not isinstance(text, str) or text.startswith(("http", "${{"))
