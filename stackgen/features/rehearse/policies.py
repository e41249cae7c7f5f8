"""Validating admission policies, each with its bindings and parameters."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from stackgen.base.tree import dig
from stackgen.deep.content.contents import Item, Kind, maps, texts
from stackgen.features.rehearse.needs import pod_spec
from stackgen.model.kubernetes_apis import is_built_in


class Policy(NamedTuple):
    rules: Item
    bindings: list[Item]

    @property
    def parameter_kind(self) -> Kind:
        given = dig(self.rules.data, "spec", "paramKind")
        return str(dig(given, "apiVersion")).rpartition("/")[0], str(dig(given, "kind"))

    @property
    def has_known_parameters(self) -> bool:
        """Tells whether it has none, or some of a built-in kind."""
        return is_built_in(self.parameter_kind[0])

    def covers(self, item: Item) -> bool:
        """Tells whether it has a rule for the API group of an object, or of that object's pods."""
        rules = maps(dig(self.rules.data, "spec", "matchConstraints", "resourceRules"))
        groups = {group for rule in rules for group in texts(rule.get("apiGroups"))}
        return "*" in groups or item.kind[0] in groups or ("" in groups and bool(pod_spec(item)))

    def has_part(self, item: Item) -> bool:
        """Tells whether an object is the policy, binds it, or may be one of its parameters."""
        if item.kind == self.parameter_kind:
            return any(_selects(dig(each.data, "spec", "paramRef"), item) for each in self.bindings)
        return any(item.data is each.data for each in (self.rules, *self.bindings))


def policies_in(items: Sequence[Item]) -> list[Policy]:
    bindings = [item for item in items if item.kind[1] == "ValidatingAdmissionPolicyBinding"]
    return [
        Policy(item, [x for x in bindings if dig(x.data, "spec", "policyName") == item.identity().name])
        for item in items
        if item.kind[1] == "ValidatingAdmissionPolicy"
    ]


def seconds_to_take_up(policies: Iterable[Policy]) -> int:
    """Returns how long the server may take to enforce some policies. It looks for new kinds every 30 s."""
    return max((2 if x.has_known_parameters else 32 for x in policies), default=0)


def _selects(reference: object, item: Item) -> bool:
    if name := dig(reference, "name"):
        return bool(name == item.identity().name)
    labels = dig(reference, "selector", "matchLabels")
    wanted = labels.items() if isinstance(labels, dict) else ()
    return all(dig(item.data, "metadata", "labels", key) == value for key, value in wanted)
