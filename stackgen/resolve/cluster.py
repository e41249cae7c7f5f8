"""One cluster to its plan."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from typing import Any

from stackgen.errors import InputError, Problems
from stackgen.model.documents import FluxSettings, SourcingKeys
from stackgen.model.fields import to_flag
from stackgen.model.fleet import Cluster, Fleet, Layer, Stack, StackRef
from stackgen.model.lock import Request
from stackgen.model.mirrors import Mirrors
from stackgen.model.plan import AddonPlan, ClusterPlan
from stackgen.model.tree import ABSENT, Map, derive, locate
from stackgen.model.validation import validate
from stackgen.resolve.addon import AddonResolver, check_kubernetes, overrider
from stackgen.resolve.choice import choose
from stackgen.resolve.evaluate import Evaluator
from stackgen.resolve.layering import Layering, MergedAddon
from stackgen.resolve.merge import merge
from stackgen.resolve.operators import check_certificates
from stackgen.resolve.order import Order, find_order
from stackgen.resolve.pins import Sourcing, takes_fleet_pin
from stackgen.resolve.schema import check_vars
from stackgen.resolve.scope import Scope
from stackgen.resolve.variables import Variables
from stackgen.versions import parse_version

_DIRECT = Sourcing()


class Resolver:
    """Plans clusters one by one, and remembers what they share."""

    def __init__(self, fleet: Fleet) -> None:
        self.fleet = fleet
        self._layering = Layering(fleet)
        self._addons = AddonResolver(fleet)
        self._orders: dict[tuple[Any, ...], Order] = {}

    def scope(self, cluster: Cluster, problems: Problems) -> tuple[Scope, dict[str, StackRef]]:
        """The cluster's merged layers. Raises if one of them is broken."""
        tiers = self._layering.tiers(cluster)
        problems.add(problem for tier in tiers for layer in tier for problem in layer.problems)
        stacks = self._layering.stacks(tiers)
        chosen = {}
        for name, choice in stacks.items():
            if name in self.fleet.stacks or name in self.fleet.releases:  # else its layer has said so
                with problems.catching():
                    chosen[name] = choose(self.fleet, cluster, name, choice)
                    problems.add(chosen[name].layer.problems)
        if cluster.hub:
            hint = "remove `hub`, and run Flux on the cluster"
            problems.error("this stackgen does not render spokes", locate(cluster.document, "hub"), hint)
        if problems.spoils_all:
            raise InputError.of([])
        addons = self._layering.addons((stack.layer for stack in chosen.values()), tiers, problems)
        return Scope(cluster, chosen, tiers, addons, self._layering), stacks

    def plan(self, cluster: Cluster, problems: Problems) -> ClusterPlan:
        """Addons with errors are left out, and `problems` says why."""
        scope, stacks = self.scope(cluster, problems)
        merged_all = not problems.failed
        self._check_stacks(scope, stacks, problems)
        sourcing = self._sourcing(scope)
        addons, absent = dict[str, AddonPlan](), dict[str, list[str]]()
        for name, merged in scope.addons.items():
            if merged.broken:
                continue
            try:
                if scope.is_present(merged):
                    addons[name] = self._addons.plan(merged, scope, sourcing, problems)
                else:
                    absent[name] = _switched_off_by(merged)
            except InputError as error:
                problems.add(error.problems, name)
        addons = self._in_order(
            cluster, addons, absent, len(addons) + len(absent) == len(scope.addons) and merged_all, problems
        )
        check_certificates(addons, cluster, problems)

        evaluator = scope.for_stack(None)
        flux = evaluator.force(self._layering.merged("flux", scope.tiers))
        flux = flux if isinstance(flux, Map) else derive(flux if isinstance(flux, dict) else {})
        evaluated = evaluator.evaluate(flux)
        settings = validate(FluxSettings, {} if evaluated is ABSENT else evaluated)
        version = parse_version(settings.version)
        assert version
        root = [
            layer.flux["root"]
            for tier in scope.tiers
            for layer in tier
            if isinstance(layer.flux, Map) and "root" in layer.flux
        ]
        return ClusterPlan(
            cluster,
            self.fleet.repository,
            version.numbers[:2],
            settings.namespace,
            settings.decryption_secret,
            sourcing.mirrors,
            overrider(root, evaluator),
            addons,
            {name: StackRef(scope.stacks[name].version, choice.channel) for name, choice in stacks.items()},
            absent,
            {
                name
                for name in absent
                if to_flag(scope.addons[name].settings.get("protect")) not in (None, False)
            },
            self._switches(scope),
        )

    def requests(self, cluster: Cluster, problems: Problems) -> tuple[list[Request], bool]:
        """What the cluster's addons refer to upstream, and whether its images are mirrored."""
        found: list[Request] = []
        mirrored = False
        with problems.catching():
            scope, _ = self.scope(cluster, problems)
            sourcing = self._sourcing(scope)
            mirrored = bool(sourcing.mirrors.for_images)
            for merged in (addon for addon in scope.addons.values() if not addon.broken):
                with problems.catching(merged.name):
                    if scope.is_present(merged):
                        asked = self._addons.requests(merged, scope.for_addon(merged), sourcing.floating)
                        frozen = scope.stacks[merged.stack].lock.pins if merged.stack else ()
                        found += [
                            request
                            for _, request in asked
                            if request.key not in frozen and takes_fleet_pin(request)
                        ]
        return found, mirrored

    def own_requests(self, stack: Stack) -> list[Request]:
        """What a stack refers to by itself, as far as that needs no cluster to tell."""
        found: list[Request] = []
        evaluator = Evaluator(names := dict[str, Any](), self.fleet.files)
        names["vars"] = Variables(merge(ABSENT, stack.layer.vars), evaluator)
        for merged in self._layering.addons(
            [stack.layer], ((Layer("cluster", "", stack.layer.mark),),), Problems()
        ).values():
            keys = {
                k: v
                for k, v in merged.settings.items()
                if k in ("chart", "source", "manifests", "vendor", "format", "floating")
            }
            with suppress(InputError):
                alone = replace(merged, settings=derive(keys, merged.settings), memo={})
                found += [request for _, request in self._addons.requests(alone, evaluator, False)]
        return found

    def _switches(self, scope: Scope) -> dict[str, list[str]]:
        """Only the copy of a stack that the cluster runs counts: another's `enabled: false` is new to it."""
        switches = dict(self.fleet.switches)
        for layer in (stack.layer for stack in scope.stacks.values()):
            switches |= {
                name: [layer.title, *switches.get(name, ())]
                for name, addon in layer.addons.items()
                if addon.switches_off
            }
        return switches

    def _sourcing(self, scope: Scope) -> Sourcing:
        given = {key: self._layering.merged(key, scope.tiers) for key in ("floating", "mirrors")}
        data = scope.for_stack(None).evaluate(derive({k: v for k, v in given.items() if v is not ABSENT}))
        if data is ABSENT or not data:
            return _DIRECT
        keys = validate(SourcingKeys, data)
        return Sourcing(keys.floating, Mirrors(tuple(sorted(keys.mirrors.items()))))

    def _check_stacks(self, scope: Scope, stacks: dict[str, StackRef], problems: Problems) -> None:
        for name in stacks:
            stack = scope.stacks[name]
            with problems.catching():
                check_kubernetes(scope.cluster, stack.kubernetes, f"stack '{name}'", stack.document)
            with problems.catching():
                addon = next((addon for addon in scope.addons.values() if addon.stack == name), None)
                evaluator = scope.for_addon(addon) if addon else scope.for_stack(name)
                check_vars(stack, evaluator.names["vars"], problems)
        if not stacks:
            scope.for_stack(None).names["vars"].settled(problems, set())

    def _in_order(
        self,
        cluster: Cluster,
        addons: dict[str, AddonPlan],
        absent: dict[str, list[str]],
        complete: bool,
        problems: Problems,
    ) -> dict[str, AddonPlan]:
        shape = [(n, *a.spec.depends_on, 0, *a.spec.after, 0, *a.spec.provides) for n, a in addons.items()]
        key = (cluster.provides, *shape)
        order = self._orders.get(key)
        if order is None:
            before = len(problems)
            order = find_order(cluster, addons, absent, complete, problems)
            if complete and len(problems) == before:
                self._orders[key] = order
        for name, edges in order.items():
            addons[name].depends_on, addons[name].after, addons[name].waits_for = edges
        return {name: addons[name] for name in order}


def _switched_off_by(addon: MergedAddon) -> list[str]:
    """The layers whose literal `enabled: false` decides, with nothing above that says otherwise."""
    titles: list[str] = []
    for tier in reversed(addon.tiers):
        setting = [layer for layer in tier if "enabled" in layer.addons[addon.name].settings]
        if not all(layer.addons[addon.name].switches_off for layer in setting):
            break
        titles += [layer.title for layer in setting]
    return titles
