"""What expressions see on one cluster, and which of its addons are present."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from stackgen.base import limits
from stackgen.base.errors import InputError, LimitError, closed_loop, past_limit
from stackgen.base.tree import ABSENT, as_text, is_dynamic, kind_of, locate
from stackgen.compiler.resolve.evaluate import ContradictionError, Evaluator
from stackgen.compiler.resolve.layering import Layering, MergedAddon, Tier
from stackgen.compiler.resolve.lineup import Lineup
from stackgen.compiler.resolve.variables import Variables
from stackgen.compiler.templating.budget import BUDGET, Budget
from stackgen.compiler.templating.expressions import Named
from stackgen.model.fleet import Cluster, Stack
from stackgen.model.inputs.fields import to_flag
from stackgen.model.lock import Lock
from stackgen.model.plan import Spoke


class Scope:
    """One cluster's merged layers, with the evaluators for its expressions."""

    def __init__(
        self,
        cluster: Cluster,
        stacks: dict[str, Stack],
        lineup: Lineup,
        tiers: tuple[Tier, ...],
        addons: dict[str, MergedAddon],
        layering: Layering,
        spoke: Spoke | None = None,
    ) -> None:
        self.cluster = cluster
        self.stacks = stacks  # those that it chose
        self.lineup = lineup
        self.tiers = tiers
        self.addons = addons
        self.layering = layering
        self.spoke = spoke
        self.families: list[MergedAddon] = []  # the addons with `each`, once their instances replace them
        self.each: dict[str, dict[str, Any]] = {}  # the key and value of every instance
        self.management: dict[str, MergedAddon] = {}  # on a spoke: its stacks' addons that the hub holds
        self.on_hub: set[str] = set()  # the names and capabilities of those that are present there
        self.incomplete = False  # some addons are missing because of errors
        self.read_alone: set[str] = set()  # as in its plan
        self._budget = Budget()
        self._names = {
            "cluster": _cluster_names(cluster, spoke),
            "has": lambda name: self.has(name),
            BUDGET: self._budget,
        }
        self._by_stack: dict[str | None, tuple[Evaluator, bool]] = {}
        self._by_addon: dict[str, Evaluator] = {}
        self._present: dict[str, bool] = {}
        self._deciding: list[tuple[str, str]] = []

    def for_stack(self, stack: str | None) -> Evaluator:
        """Returns the evaluator that sees a stack's vars, or with None only those above, and no `addon`."""
        if stack not in self._by_stack:
            tiers = self.with_stack(stack)
            reads_addon = any(layer.vars_read_addon for tier in tiers for layer in tier)
            names = dict(self._names)
            if chosen := self.stacks[self.lineup.carriers[stack]] if stack else None:
                names["stack"] = Named(
                    "stack", {"name": chosen.name, "version": chosen.version, "id": chosen.id}
                )
            self._by_stack[stack] = self._evaluator(names, tiers), reads_addon
        return self._by_stack[stack][0]

    def for_addon(self, addon: MergedAddon) -> Evaluator:
        """Returns the evaluator for an addon's expressions, which also see `addon` and `each`."""
        addon = addon.part_of or addon
        if addon.name not in self._by_addon:
            shared = self.for_stack(addon.home)
            names = {**shared.names, "addon": _AddonFacts(self, addon)}
            if addon.instance_of:
                names["each"] = Named("each", self.each[addon.name])
            if self._by_stack[addon.home][1]:
                self._by_addon[addon.name] = self._evaluator(names, self.with_stack(addon.home))
            else:
                self._by_addon[addon.name] = Evaluator(names, shared.files, self.read_alone)
        return self._by_addon[addon.name]

    def with_stack(self, stack: str | None) -> tuple[Tier, ...]:
        """Returns the cluster's tiers above a stack, its bases and the stacks that extend it."""
        return (*((x.layer,) for x in self.lineup.related(stack)), *self.tiers) if stack else self.tiers

    def frozen_pins(self, addon: MergedAddon) -> Lock:
        """Returns the pins that the releases behind an addon carry."""
        return self.lineup.locks[addon.home] if addon.home else Lock()

    def former_name(self, addon: MergedAddon, given: str | None) -> str | None:
        """Returns what an addon was called, whose `formerName` is `given`. That of a family lacks the key."""
        family = next((x for x in self.families if x.name == addon.instance_of), None)
        if given and family and family.settings.get("formerName") == given:
            return given + addon.name.removeprefix(family.name)
        return given

    def _evaluator(self, names: dict[str, Any], tiers: tuple[Tier, ...]) -> Evaluator:
        evaluator = Evaluator(names, self.layering.fleet.files, self.read_alone)
        names["vars"] = Variables(evaluator.force(self.layering.merged("vars", tiers)), evaluator)
        return evaluator

    def setting(self, addon: MergedAddon, key: str) -> Any:
        """Evaluates one key of an addon ahead of the others, and raises if settings depend on each other."""
        node = addon.settings.get(key, ABSENT)
        if not is_dynamic(node):
            return node
        if (addon.name, key) in self._deciding:
            cycle = closed_loop(self._deciding[self._deciding.index((addon.name, key)) :])
            chain = " -> ".join(map(".".join, cycle))
            mark = locate(self.addons[cycle[0][0]].settings, cycle[0][1])
            raise ContradictionError(f"settings depend on each other: {chain}", mark, "break the cycle")
        if len(self._deciding) >= limits.REFERENCES:
            message = f"more than {limits.REFERENCES} conditions depend on each other in a chain"
            raise LimitError(message, locate(addon.settings, key), "let them all ask for the first addon")
        self._deciding.append((addon.name, key))
        try:
            return self.for_addon(addon).evaluate(node)
        finally:
            self._deciding.pop()

    def is_present(self, addon: MergedAddon) -> bool:
        """Tells whether both the addon's `enabled` and its `when` hold."""
        if addon.name not in self._present:
            self._present[addon.name] = self.holds(addon, "enabled") and self.holds(addon, "when")
        return self._present[addon.name]

    def is_surely_off(self, addon: MergedAddon) -> bool:
        """Tells whether an addon is known to be off; a condition that fails to evaluate gives False.

        An addon with `each` may have a condition that only its instances can answer.
        """
        try:
            return not self.is_present(addon)
        except InputError:
            return False

    def holds(self, addon: MergedAddon, key: str) -> bool:
        """Tells whether the addon's condition `key` is true or not set."""
        value = self.setting(addon, key)
        return value is ABSENT or condition(value, key, addon.settings)

    def has(self, name: Any) -> bool:
        """Tells whether the cluster has an addon or capability, for `has()` in expressions.

        An addon doesn't count itself, so `when: not has('cni')` makes a fallback CNI.
        """
        if not isinstance(name, str):
            raise InputError("has() takes the name of an addon or capability", hint="quote it: has('cni')")
        if name in self.cluster.provides or name in self.on_hub:
            return True
        asking = self._deciding[-1][0] if self._deciding and self._deciding[-1][1] != "namespace" else None
        if name in self.addons and name != asking and self.is_present(self.addons[name]):
            return True
        family = self.addons[asking].instance_of if asking in self.addons else None
        self._budget.steps -= len(self.addons) // 16
        for addon in self.addons.values():
            if addon.name == asking or (family and addon.instance_of == family):
                continue
            if addon.instance_of == name and self.is_present(addon):
                return True
            if "provides" in addon.settings and self._provides(addon, name):
                return True
        return False

    def _provides(self, addon: MergedAddon, capability: str) -> bool:
        try:
            provides = self.setting(addon, "provides")
        except InputError as error:
            if past_limit(error.problems) or self.is_present(addon):
                raise
            return False
        return isinstance(provides, list) and capability in provides and self.is_present(addon)


def _cluster_names(cluster: Cluster, spoke: Spoke | None) -> Named:
    names = {
        "name": cluster.name,
        "labels": Named("cluster.labels", cluster.labels),
        "facts": _named("cluster.facts", cluster.facts),
    }
    if cluster.kubernetes:
        names["kubernetes"] = cluster.kubernetes
    if spoke:
        names["hub"] = spoke.hub
        names["kubeconfig"] = Named(
            "cluster.kubeconfig", {"name": spoke.secret, "namespace": spoke.namespace}
        )
    return Named("cluster", names)


def _named(path: str, data: dict[str, Any]) -> Named:
    return Named(path, {k: _named(f"{path}.{k}", v) if isinstance(v, dict) else v for k, v in data.items()})


def condition(value: Any, key: str, settings: Any) -> bool:
    """Converts a condition's result to a boolean, or raises.

    The text "false" is false, since labels are text.
    """
    value = to_flag(value.strip() if isinstance(value, str) else value)
    if not isinstance(value, bool):
        hint = "compare the value, as in cluster.labels.gpu == 'true', or test it with 'is defined'"
        raise InputError(f"{key} must give true or false, not {kind_of(value)}", locate(settings, key), hint)
    return value


class _AddonFacts(Mapping[str, Any]):
    """`addon` in expressions."""

    path = "addon"

    def __init__(self, scope: Scope, addon: MergedAddon) -> None:
        self._scope = scope
        self._addon = addon

    def __getitem__(self, key: str) -> Any:
        if key == "namespace":
            namespace = self._scope.setting(self._addon, "namespace")
            if namespace not in (ABSENT, None):
                return as_text(namespace)
            if self._scope.spoke and self._addon.settings.get("target") == "hub":
                return self._scope.spoke.namespace
            given = self._scope.setting(self._addon, "formerName")
            former = self._scope.former_name(self._addon, given if isinstance(given, str) else None)
            return former or self._addon.name if "chart" in self._addon.settings else None
        return {"name": self._addon.name, "stack": self._addon.stack}[key]

    def __iter__(self) -> Iterator[str]:
        return iter(("name", "namespace", "stack"))

    def __len__(self) -> int:
        return 3
