"""Capabilities and the order of a cluster's addons."""

from __future__ import annotations

from collections.abc import Collection
from graphlib import CycleError, TopologicalSorter

from stackgen.base import limits
from stackgen.base.errors import LimitError, Problems, closed_loop, suggest
from stackgen.model.fleet import Cluster
from stackgen.model.inputs.addon import split_dependency
from stackgen.model.plan import AddonPlan

Order = dict[str, tuple[tuple[str, ...], tuple[str, ...], tuple[str, ...]]]
"""For each addon, dependencies first: its `dependsOn`, its `after`, and all that it waits for in the end."""


def find_order(
    cluster: Cluster,
    addons: dict[str, AddonPlan],
    absent: Collection[str],
    complete: bool,
    problems: Problems,
) -> Order:
    """Returns each addon's dependencies, and reports missing ones and cycles.

    Unless `complete`, some addons failed to resolve, and a missing dependency may be one of them.
    """
    providers = _providers(cluster, addons, problems)
    edges: dict[str, dict[str, tuple[str, int]]] = {}
    for name, addon in addons.items():
        edges[name] = {}
        for key, wanted in (("after", addon.spec.after), ("dependsOn", addon.spec.depends_on)):
            for index, (need, _) in enumerate(map(split_dependency, wanted)):
                for provider in providers.get(need, ()):
                    if provider != name or key == "dependsOn":
                        edges[name][provider] = key, index
                _check_count(len(edges[name]), addon)
                if need not in providers and key == "dependsOn" and complete:
                    hint = "add it to the cluster, list it in the cluster's `provides`, or use `after`"
                    if need in absent:
                        hint = f"'{need}' is switched off here; enable it, or use `after`"
                    elif near := suggest(need, providers, hint).removesuffix(hint):
                        hint = near
                    message = f"'{name}' depends on '{need}', which is not on the cluster"
                    problems.error(message, addon.at(key, index), hint, name)
    try:
        ordered = list(TopologicalSorter(edges).static_order())
    except CycleError as error:
        cycle = closed_loop(error.args[1][:0:-1])
        mark = addons[cycle[0]].at(*edges[cycle[0]][cycle[1]])
        problems.error(
            f"dependency cycle: {' -> '.join(cycle)}", mark, "remove one dependsOn or after", cycle[0]
        )
        return dict.fromkeys(addons, ((), (), ()))
    order: Order = {}
    for name in ordered:
        indirect = {below for direct in edges[name] for below in order[direct][2]}
        hard, soft = (
            tuple(sorted(n for n, (k, _) in edges[name].items() if k == key))
            for key in ("dependsOn", "after")
        )
        order[name] = hard, soft, tuple(sorted({*edges[name], *indirect}))
        _check_count(len(order[name][2]), addons[name])
    return order


def _check_count(dependencies: int, addon: AddonPlan) -> None:
    """Raises if an addon waits for too many others.

    Each is listed in the addon's Kustomization, so a long chain grows with its square.
    """
    if dependencies > limits.DEPENDENCIES:
        message = f"'{addon.name}' waits for more than {limits.DEPENDENCIES:,} addons, directly or not"
        mark = addon.at("dependsOn" if addon.spec.depends_on else "after")
        raise LimitError(message, mark, "depend only on what must be running first")


def _providers(cluster: Cluster, addons: dict[str, AddonPlan], problems: Problems) -> dict[str, list[str]]:
    """Returns the addons that provide each name; the list is empty if the cluster itself does.

    An addon provides its own name. Instances also provide their family's, and share what they provide.
    """
    providers: dict[str, list[str]] = {capability: [] for capability in cluster.provides}
    for name, addon in addons.items():
        for index, capability in enumerate(
            dict.fromkeys([*addon.spec.provides, name, addon.instance_of or name])
        ):
            known = providers.setdefault(capability, [name])
            first = addons[known[0]] if known else None
            if first and first is not addon and addon.instance_of and first.instance_of == addon.instance_of:
                known.append(name)
            elif first is not addon:
                given = cluster.provided_by.get(capability, "the cluster itself")
                other = f"'{known[0]}' ({first.at('provides')})" if first else given
                message = f"both '{name}' and {other} provide '{capability}'"
                hint = "a cluster takes one provider; switch one off"
                problems.error(message, addon.at("provides", index), hint, name)
    return providers
