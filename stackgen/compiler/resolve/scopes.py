"""The scope of each cluster, and the settings that hold for all its addons."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from stackgen.base.errors import InputError, Problems
from stackgen.base.tree import ABSENT, Map, derive, locate
from stackgen.compiler.resolve.addon import overrider
from stackgen.compiler.resolve.choice import Chooser, choose
from stackgen.compiler.resolve.instances import check_mentions, expand, only_adjusts
from stackgen.compiler.resolve.layering import Layering, MergedAddon
from stackgen.compiler.resolve.management import is_management, needs_hub, releases_in_use
from stackgen.compiler.resolve.pins import Sourcing
from stackgen.compiler.resolve.scope import Scope
from stackgen.compiler.resolve.spokes import spoke_of
from stackgen.model.fleet import Cluster, Fleet, Stack, StackRef
from stackgen.model.inputs.documents import FluxSettings, SourcingKeys
from stackgen.model.inputs.validation import validate
from stackgen.model.mirrors import Mirrors
from stackgen.model.plan import Override

_DIRECT = Sourcing()
_DEFAULT_FLUX = FluxSettings.model_validate({})


@dataclass
class Settings:
    flux: FluxSettings
    root_override: Override
    sourcing: Sourcing


class Scopes:
    def __init__(self, fleet: Fleet, chooser: Chooser = choose) -> None:
        self._choose = chooser
        self._fleet = fleet
        self.layering = Layering(fleet)
        self.looked_across = False  # whether some scope has come to depend on all other clusters
        self._need_hub = set(filter(needs_hub, fleet.all_stacks))
        self._on_hub: dict[tuple[str, Stack], set[str]] = {}
        self._hubs: dict[str, tuple[Scope, Settings]] = {}

    def of(self, cluster: Cluster, problems: Problems) -> tuple[Scope, dict[str, StackRef]]:
        """Returns a cluster's scope and its choice of stacks. It raises if one of its layers is broken."""
        scope, stacks = self._merge(cluster, problems)
        expand(scope, problems)
        check_mentions(scope, self._has_instance, problems)
        return scope, stacks

    def _merge(self, cluster: Cluster, problems: Problems) -> tuple[Scope, dict[str, StackRef]]:
        tiers = self.layering.tiers(cluster)
        problems.add(problem for tier in tiers for layer in tier for problem in layer.problems)
        stacks = self.layering.stacks(tiers)
        chosen = {}
        for name, choice in stacks.items():
            if name in self._fleet.stacks or name in self._fleet.releases:  # else its layer has said so
                with problems.catching():
                    chosen[name] = self._choose(self._fleet, cluster, name, choice)
                    problems.add(x for each in chosen[name].lineage for x in each.layer.problems)
        if problems.spoils_all:
            raise InputError.of([])
        spoke = spoke_of(cluster, self.hub(cluster.hub)[1].flux) if cluster.hub else None
        lineup = self.layering.lineup(chosen.values())
        addons = self.layering.addons(lineup, tiers, problems)
        scope = Scope(cluster, chosen, lineup, tiers, addons, self.layering, spoke)
        if spoke and (management := {name: x for name, x in addons.items() if is_management(x)}):
            self._leave_to_hub(scope, spoke.hub, management)
        return scope, stacks

    def _leave_to_hub(self, scope: Scope, hub: str, management: dict[str, MergedAddon]) -> None:
        """Moves the management addons out of a spoke's scope, and notes which of them its hub has.

        A spoke's labels and vars have no say in which management addons there are.
        """
        families = [addon for addon in management.values() if "each" in addon.settings]
        scope.management = management
        scope.addons = {
            name: addon
            for name, addon in scope.addons.items()
            if name not in management and not any(only_adjusts(addon, family) for family in families)
        }
        for stack in {scope.stacks[addon.stack] for addon in management.values() if addon.stack}:
            if (hub, stack) not in self._on_hub:
                names = self._on_hub[hub, stack] = set()
                with suppress(InputError):  # planning them reports it
                    theirs = self.for_management(hub, stack, Problems())
                    for addon in filter(theirs.is_present, filter(is_management, theirs.addons.values())):
                        provides = theirs.setting(addon, "provides")
                        names |= {addon.name, addon.instance_of or addon.name}
                        names.update(map(str, provides) if isinstance(provides, list) else ())
            scope.on_hub |= self._on_hub[hub, stack]

    def hub(self, name: str) -> tuple[Scope, Settings]:
        """Returns a hub's scope and settings.

        What is wrong with just one of its addons is not raised, since it is no matter to its spokes.
        """
        if name not in self._hubs:
            problems = Problems()
            with problems.catching():
                scope, _ = self.of(self._fleet.hubs[name].cluster, problems)
                self._hubs[name] = scope, self.settings(scope)
            if name not in self._hubs:
                raise InputError.of(problems)
        return self._hubs[name]

    def for_management(self, hub: str, stack: Stack, problems: Problems) -> Scope:
        """Returns the scope of a stack's management addons: under the hub's layers, beside its own addons."""
        own, _ = self.hub(hub)
        problems.add(x for each in stack.lineage for x in each.layer.problems)
        if problems.spoils_all:
            raise InputError.of([])
        lineup = self.layering.lineup([stack])
        merged = self.layering.addons(lineup, own.tiers, problems)
        addons = {name: addon for name, addon in own.addons.items() if not addon.instance_of}
        addons |= {name: addon for name, addon in merged.items() if is_management(addon)}
        stacks = {**own.stacks, stack.name: stack}
        scope = Scope(own.cluster, stacks, own.lineup.beside(lineup), own.tiers, addons, self.layering)
        expand(scope, problems)
        scope.addons |= {name: addon for name, addon in own.addons.items() if addon.instance_of}
        scope.each |= own.each
        return scope

    def releases_for(self, scope: Scope, problems: Problems) -> list[Stack]:
        """Returns the releases whose management addons a spoke uses, or a hub holds."""
        if scope.spoke:
            return [stack for stack in scope.stacks.values() if stack in self._need_hub]
        hub = self._fleet.hubs.get(scope.cluster.name)
        return releases_in_use(self._fleet, hub, self.layering, problems) if hub else []

    def settings(self, scope: Scope) -> Settings:
        """Evaluates a cluster's `flux`, `floating`, `mirrors` and `workloads`."""
        evaluator = scope.for_stack(None)
        flux = evaluator.force(self.layering.merged("flux", scope.tiers))
        flux = flux if isinstance(flux, Map) else derive(flux if isinstance(flux, dict) else {})
        evaluated = evaluator.evaluate(flux)
        layers = (layer.flux for tier in scope.tiers for layer in tier)
        root = [given["root"] for given in layers if isinstance(given, Map) and "root" in given]
        if scope.spoke and isinstance(own := scope.cluster.layer.flux, Map):
            for key in own.keys() - {"serviceAccount", "decryptionSecret"}:
                hint = f"set it on the hub, {scope.spoke.hub}"
                raise InputError(
                    f"a spoke runs no Flux, so it has no flux.{key}", locate(own, key, key=True), hint
                )
        return Settings(
            _DEFAULT_FLUX if evaluated is ABSENT or not evaluated else validate(FluxSettings, evaluated),
            overrider(root, evaluator),
            self.sourcing(scope),
        )

    def sourcing(self, scope: Scope) -> Sourcing:
        """Evaluates a cluster's `floating`, `mirrors` and `workloads`."""
        given = {key: self.layering.merged(key, scope.tiers) for key in ("floating", "mirrors", "workloads")}
        on_hub = self.hub(scope.spoke.hub)[1].sourcing if scope.spoke else None
        data = scope.for_stack(None).evaluate(derive({k: v for k, v in given.items() if v is not ABSENT}))
        if data is ABSENT or not data:
            return Sourcing(hub=on_hub) if on_hub not in (None, _DIRECT) else _DIRECT
        keys = validate(SourcingKeys, data)
        return Sourcing(keys.floating, Mirrors(tuple(sorted(keys.mirrors.items()))), keys.workloads, on_hub)

    def _has_instance(self, name: str) -> bool:
        """Tells whether some cluster has an instance of this name.

        A command that is narrowed to some clusters can't tell, so it says yes and leaves it to the others.
        """
        return self._fleet.narrowed or name in self._instances

    @cached_property
    def _instances(self) -> set[str]:
        found: set[str] = set()
        self.looked_across = True
        for cluster in self._fleet.clusters.values():
            with suppress(InputError):
                scope, _ = self._merge(cluster, Problems())
                expand(scope, Problems())
                found.update(scope.each)
        return found
