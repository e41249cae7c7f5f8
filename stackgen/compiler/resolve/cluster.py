"""One cluster to its plan."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from stackgen.base.errors import InputError, Problems, past_limit
from stackgen.base.tree import locate
from stackgen.compiler.resolve.addon import AddonResolver, check_kubernetes
from stackgen.compiler.resolve.bare_keys import BareKeys
from stackgen.compiler.resolve.charts import charts_of
from stackgen.compiler.resolve.checks import for_cluster
from stackgen.compiler.resolve.former_names import warn_of_former_names
from stackgen.compiler.resolve.layering import MergedAddon, switched_off_by
from stackgen.compiler.resolve.management import check_target, for_release, is_management, stand_in
from stackgen.compiler.resolve.operators import check_certificates
from stackgen.compiler.resolve.order import Order, find_order
from stackgen.compiler.resolve.pins import Sourcing
from stackgen.compiler.resolve.requests import Requests
from stackgen.compiler.resolve.schema import check_vars
from stackgen.compiler.resolve.scope import Scope
from stackgen.compiler.resolve.scopes import Scopes
from stackgen.compiler.resolve.spokes import made_version, spoke_of
from stackgen.compiler.resolve.versions import check_versions
from stackgen.compiler.resolve.waiting import held_back
from stackgen.model.fleet import Cluster, Fleet, Stack, StackRef
from stackgen.model.flux_versions import NEWEST, dotted, parse_flux_version
from stackgen.model.inputs.fields import to_flag
from stackgen.model.inputs.rollout import wave_of
from stackgen.model.plan import AddonPlan, ClusterPlan


@dataclass
class _Planned:
    addons: dict[str, AddonPlan] = field(default_factory=dict)
    absent: dict[str, list[str]] = field(default_factory=dict)  # and the layers that switch each off
    complete: bool = True  # false if some failed
    outlined: set[str] = field(default_factory=set)


@dataclass
class _Served:
    """One release's management addons, by their names in the stack."""

    planned: _Planned = field(default_factory=_Planned)
    on_hub: dict[str, AddonPlan] = field(default_factory=dict)
    problems: Problems = field(default_factory=Problems)


class Resolver:
    """Plans clusters one by one, and remembers what they share."""

    def __init__(self, fleet: Fleet, *, share: bool) -> None:
        self.fleet = fleet
        self.scopes = Scopes(fleet)
        self._addons = AddonResolver(fleet, share=share)
        self.requests = Requests(fleet, self._addons)
        self._bare_keys = BareKeys()
        self._orders: dict[tuple[Any, ...], Order] = {}
        self._served: dict[tuple[str, Stack], _Served] = {}

    def plan(self, cluster: Cluster, problems: Problems, only: Collection[str] | None = None) -> ClusterPlan:
        """Plan one cluster. Addons with errors are left out, and `problems` says why.

        With `only`, the other addons are `outlined`, unless they have `charts`.
        """
        scope, stacks = self.scopes.of(cluster, problems)
        merged_all = not problems.failed
        self._check_stacks(scope, problems)
        if past_limit(problems):
            problems.raise_errors()
        layers = scope.lineup.layers
        self._bare_keys.check(layers + [layer for tier in scope.tiers for layer in tier], problems)
        own = self.scopes.settings(scope)
        wanted = list(_own_addons(scope, problems))
        waiting = held_back(scope, wanted, problems)
        due = (x for x in wanted if x.name not in waiting)
        planned = self._plan_all(due, scope, own.sourcing, problems, only)
        planned.complete &= merged_all and not scope.incomplete
        warn_of_former_names(scope, planned.addons.values(), problems)
        releases = self.scopes.releases_for(scope, problems)
        on_hub = self._add_management(cluster, releases, planned, problems)
        addons = self._in_order(cluster, planned, on_hub, problems)
        if scope.spoke and (made := made_version(cluster.name, addons.values())) not in (
            None,
            cluster.kubernetes,
        ):
            cluster = replace(cluster, kubernetes=made)
            _check_ranges(cluster, scope.lineup.stacks.values(), addons.values(), problems)
        check_certificates(addons, cluster, problems)
        self._check_waves(scope, stacks, problems)

        driver = self.scopes.hub(cluster.hub)[1] if cluster.hub else own
        version = parse_flux_version(driver.flux.version)
        assert version
        if version.is_unknown and not cluster.hub:
            message = f"Flux {version} is newer than {dotted(NEWEST)}, so unknown fields pass unchecked"
            mark = locate(self.scopes.layering.merged("flux", scope.tiers), "version")
            problems.warn(message, mark, "upgrade stackgen")
        repository, titles = self.fleet.repository, [stack.title for stack in releases]
        return ClusterPlan(
            cluster=cluster,
            repository=replace(repository, url=driver.sourcing.mirrors.source(repository.url)),
            flux_version=version,
            flux_namespace=driver.flux.namespace,
            decryption_secret=own.flux.decryption_secret or driver.flux.decryption_secret,
            mirrors=own.sourcing.mirrors,
            root_override=driver.root_override,
            addons=addons,
            stacks={
                name: StackRef(scope.stacks[name].version, choice.channel) for name, choice in stacks.items()
            },
            switched_off=planned.absent,
            protected={name for name in planned.absent if _is_protected(scope.addons.get(name))},
            switches=self._switches(scope),
            waiting=waiting,
            outlined=planned.outlined,
            bases=scope.lineup.bases,
            read_alone=scope.read_alone,
            lockdown=driver.flux.lockdown,
            account=driver.flux.service_account
            or (own.flux.service_account if driver.flux.lockdown else None),
            spoke=scope.spoke
            and replace(scope.spoke, account=own.flux.service_account or scope.spoke.account),
            uses=titles if scope.spoke else [],
            serves=[] if scope.spoke else titles,
            spoke_namespaces=self._spoke_namespaces(cluster),
        )

    def _check_waves(self, scope: Scope, stacks: dict[str, StackRef], problems: Problems) -> None:
        """Evaluate the checks of the cluster's waves, so that a misspelt var is found before a rollout."""
        rollout = self.fleet.rollout
        ways = [rollout.policy(name).waves for name, choice in stacks.items() if choice.channel]
        for waves in [rollout.fleet_waves] if rollout.is_staged else ways:
            if not (wave := wave_of(waves, scope.cluster.labels)) and rollout.is_staged:
                hint = "label the cluster, or end `rollout.waves` with a wave that has no selector"
                problems.error("the cluster is in no wave", scope.cluster.layer.mark, hint)
            for check in wave.checks if wave else ():
                with problems.catching():
                    for_cluster(check, scope)

    def _plan_all(
        self,
        addons: Iterable[MergedAddon],
        scope: Scope,
        sourcing: Sourcing,
        problems: Problems,
        only: Collection[str] | None = None,
    ) -> _Planned:
        planned = _Planned()
        for merged in addons:
            try:
                if merged.broken:
                    planned.complete = False
                elif not scope.is_present(merged):
                    planned.absent[merged.name] = switched_off_by(merged)
                elif only is None or self._is_among(only, merged, scope, sourcing):
                    planned.addons[merged.name] = self._addons.plan(merged, scope, sourcing, problems)
                else:
                    planned.addons[merged.name] = self._addons.outline(merged, scope, sourcing)
                    planned.outlined.add(merged.name)
            except InputError as error:
                problems.add(error.problems, merged.name)
                planned.complete = False
                if past_limit(error.problems):
                    break
        return planned

    def _is_among(self, only: Collection[str], addon: MergedAddon, scope: Scope, sourcing: Sourcing) -> bool:
        """Tell whether `only` has an addon's name, that of its family, or the key of one of its pins."""
        if addon.name in only or addon.instance_of in only or charts_of(addon, scope.layering):
            return True
        if not any(":" in key or "/" in key for key in only):  # no pin's address is among them
            return False
        requests = self._addons.requests(addon, scope.for_addon(addon), sourcing.floating)
        return any(request.key in only for _, request in requests)

    def _serve(self, hub: str, stack: Stack) -> _Served:
        if (hub, stack) not in self._served:
            served = self._served[hub, stack] = _Served()
            with served.problems.catching():
                scope = self.scopes.for_management(hub, stack, served.problems)
                addons = filter(is_management, scope.addons.values())
                served.planned = self._plan_all(
                    addons, scope, self.scopes.hub(hub)[1].sourcing, served.problems
                )
                served.on_hub = for_release(served.planned.addons, stack)
        return self._served[hub, stack]

    def _add_management(
        self, cluster: Cluster, releases: list[Stack], planned: _Planned, problems: Problems
    ) -> dict[str, AddonPlan]:
        """Give a hub the management addons, or a spoke stand-ins for them. Return what those stand for."""
        on_hub: dict[str, AddonPlan] = {}
        for stack in releases:
            served = self._serve(cluster.hub or cluster.name, stack)
            problems.add(served.problems)
            planned.complete &= not served.problems.failed
            if cluster.hub:
                planned.addons |= {name: stand_in(served.planned.addons[name]) for name in served.on_hub}
                on_hub |= served.on_hub
                continue
            planned.absent |= {f"{stack.id}-{name}": why for name, why in served.planned.absent.items()}
            for addon in served.on_hub.values():
                if (other := planned.addons.get(addon.name)) is not None:
                    message = f"'{addon.name}' of {stack.title} has the name of another addon ({other.mark})"
                    problems.error(message, addon.mark, "rename one", addon.name)
                planned.addons[addon.name] = replace(addon)
        return on_hub

    def _spoke_namespaces(self, cluster: Cluster) -> list[str] | None:
        if not (hub := self.fleet.hubs.get(cluster.name)):
            return None
        found = set()
        for spoke in hub.spokes.values():
            with suppress(InputError):  # the spoke says so itself
                found.add(spoke_of(spoke, self.scopes.hub(cluster.name)[1].flux).namespace)
        return sorted(found)

    def _switches(self, scope: Scope) -> dict[str, list[str]]:
        """List by addon the layers that say `enabled: false`, be it for this cluster or not.

        Only the copy of a stack that the cluster runs counts: another's `enabled: false` is new to it.
        """
        switches = dict(self.fleet.switches)
        for layer in scope.lineup.layers:
            switches |= {
                name: [layer.title, *switches.get(name, ())]
                for name, addon in layer.addons.items()
                if addon.switches_off
            }
        for name in scope.each.keys() & scope.addons.keys():
            switches[name] = [
                *switches.get(scope.addons[name].instance_of or "", ()),
                *switches.get(name, ()),
            ]
        return switches

    def _check_stacks(self, scope: Scope, problems: Problems) -> None:
        for name, stack in scope.lineup.stacks.items():
            with problems.catching():
                check_kubernetes(scope.cluster, stack.kubernetes, f"stack '{name}'", stack.document)
            with problems.catching():
                addon = next((addon for addon in scope.addons.values() if addon.home == name), None)
                evaluator = scope.for_addon(addon) if addon else scope.for_stack(name)
                check_vars(stack, evaluator.names["vars"], problems)
        if not scope.stacks:
            scope.for_stack(None).names["vars"].settled(problems, set())

    def _in_order(
        self, cluster: Cluster, planned: _Planned, on_hub: dict[str, AddonPlan], problems: Problems
    ) -> dict[str, AddonPlan]:
        addons = planned.addons
        check_versions(addons, problems)
        shape = [
            (name, x.instance_of, *x.spec.depends_on, 0, *x.spec.after, 0, *x.spec.provides)
            for name, x in addons.items()
        ]
        key = (cluster.provides, *shape)
        order = self._orders.get(key)
        if order is None:
            before = len(problems)
            order = find_order(cluster, addons, planned.absent, planned.complete, problems)
            if planned.complete and len(problems) == before:
                self._orders[key] = order
        for name, edges in order.items():
            addon = addons[name]
            addon.depends_on, addon.after, addon.waits_for = edges
            if on_hub:
                addon.waits_on_hub = tuple(on_hub[other] for other in addon.waits_for if other in on_hub)
                addon.depends_on, addon.after, addon.waits_for = (
                    tuple(other for other in names if other not in on_hub) for names in edges
                )
        return {name: addons[name] for name in order if name not in on_hub}


def _check_ranges(
    cluster: Cluster, stacks: Iterable[Stack], addons: Iterable[AddonPlan], problems: Problems
) -> None:
    """Check the `kubernetes` ranges again, once a stack has said which version it makes."""
    for stack in stacks:
        with problems.catching():
            check_kubernetes(cluster, stack.kubernetes, f"stack '{stack.name}'", stack.document)
    for addon in addons:
        with problems.catching(addon.name):
            check_kubernetes(cluster, addon.spec.kubernetes, f"'{addon.name}'", addon.settings)


def _own_addons(scope: Scope, problems: Problems) -> Iterator[MergedAddon]:
    """Yield the addons that go into the cluster's own folder, and not into its hub's."""
    for addon in (*scope.addons.values(), *scope.management.values()):
        try:
            if "target" in addon.settings or "target" in addon.tiers[0][0].addons[addon.name].settings:
                check_target(addon, scope, problems)
        except InputError as error:
            problems.add(error.problems, addon.name)
            scope.incomplete = True
        else:
            if not is_management(addon):
                yield addon


def _is_protected(addon: MergedAddon | None) -> bool:
    return addon is not None and to_flag(addon.settings.get("protect")) not in (None, False)
