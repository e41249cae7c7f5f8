"""What clusters and stacks refer to upstream, for `lock` and `release` to pin."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from typing import Any

from stackgen.base.errors import InputError, Problems
from stackgen.base.tree import ABSENT, derive
from stackgen.compiler.resolve.addon import AddonResolver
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


class Requests:
    def __init__(self, fleet: Fleet, scopes: Scopes, addons: AddonResolver) -> None:
        self._fleet = fleet
        self._scopes = scopes
        self._addons = addons

    def of_cluster(self, cluster: Cluster, problems: Problems) -> tuple[list[Request], bool]:
        """Returns what the cluster's addons refer to upstream, and whether its images are mirrored."""
        found: list[Request] = []
        mirrored = False
        with problems.catching():
            scope, _ = self._scopes.of(cluster, problems)
            sourcing = self._scopes.sourcing(scope)
            mirrored = bool(sourcing.mirrors.for_images or (sourcing.hub and sourcing.hub.mirrors.for_images))
            wanted = [addon for addon in scope.addons.values() if not is_management(addon)]
            waiting = held_back(scope, wanted, Problems())
            found += self._of_addons((x for x in wanted if x.name not in waiting), scope, problems)
            found += self._of_addons((x for x in wanted if x.name in waiting), scope, Problems())
            for stack in self._scopes.releases_for(scope, problems):
                theirs = self._scopes.for_management(cluster.hub or cluster.name, stack, problems)
                found += self._of_addons(filter(is_management, theirs.addons.values()), theirs, problems)
        return found, mirrored

    def _of_addons(self, addons: Iterable[MergedAddon], scope: Scope, problems: Problems) -> list[Request]:
        found: list[Request] = []
        floating = self._scopes.sourcing(scope).floating
        for merged in (addon for addon in addons if not addon.broken):
            with problems.catching(merged.name):
                if scope.is_present(merged):
                    asked = self._addons.requests(merged, scope.for_addon(merged), floating)
                    frozen = scope.stacks[merged.stack].lock.pins if merged.stack else ()
                    found += [x for _, x in asked if x.key not in frozen and takes_fleet_pin(x)]
        return found

    def of_stack(self, stack: Stack) -> list[Request]:
        """Returns what a stack refers to by itself, as far as that can be told without a cluster."""
        found: list[Request] = []
        evaluator = Evaluator(names := dict[str, Any](), self._fleet.files)
        names["vars"] = Variables(merge(ABSENT, stack.layer.vars), evaluator)
        empty_cluster = ((Layer("cluster", "", stack.layer.mark),),)
        origins = ("chart", "source", "manifests", "vendor", "format", "floating")
        for merged in self._scopes.layering.addons([stack.layer], empty_cluster, Problems()).values():
            keys = {key: value for key, value in merged.settings.items() if key in origins}
            with suppress(InputError):
                alone = replace(merged, settings=derive(keys, merged.settings), memo={})
                found += [request for _, request in self._addons.requests(alone, evaluator, False)]
        return found
