"""Waits between a cluster's Flux objects that form a cycle, though the addons' own order has none."""

from __future__ import annotations

from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from itertools import groupby
from typing import Any

from stackgen.base.errors import Mark, Problems, closed_loop
from stackgen.base.tree import dig, locate
from stackgen.compiler.flux.kustomization import BY_GENERATION
from stackgen.model import layout
from stackgen.model.flux_names import is_kustomization, is_release, kubeconfig_of
from stackgen.model.output import RenderedAddon, RenderedCluster
from stackgen.model.plan import ClusterPlan, Object, identify

_Name = tuple[str, ...]  # kind, namespace and name
_Step = tuple[_Name, str]  # an object, once it `exists`, has `started` to work, or is `ready`


def check_waits(plan: ClusterPlan, rendered: RenderedCluster, problems: Problems) -> None:
    """Report a cycle of waits. Flux would show it only as DependencyNotReady, for ever."""
    root = rendered.sync[-1]
    if not (
        any(map(root["spec"].get, ("wait", "healthChecks", "dependsOn")))
        or any(addon.derive("waits", _has_own_waits) for addon in rendered.addons.values())
    ):
        return
    graph = _Graph()
    graph.add(root, None, plan.cluster.layer.mark, "")
    for name, addon in rendered.addons.items():
        mark = plan.addons[name].mark
        graph.add(addon.kustomization, root, mark, name)
        for resource in addon.applied:
            parent = addon.kustomization if resource.made else addon.applier
            if not kubeconfig_of(parent):  # else it is on another cluster
                graph.add(resource.data, parent, resource.mark or mark, name)
    try:
        TopologicalSorter(graph.waits).prepare()
    except CycleError as error:
        steps = error.args[1][:0:-1]
        cycle = [name for name, _ in groupby(name for name, _ in steps)]
        cycle = cycle[:-1] if len(cycle) > 1 and cycle[0] == cycle[-1] else cycle
        text = " -> ".join(closed_loop([f"{kind} {namespace}/{name}" for kind, namespace, name in cycle]))
        pairs = zip(steps, (*steps[1:], steps[0]), strict=True)
        place, addon_name = next(
            (graph.places[x] for x in pairs if x in graph.places), graph.owners[cycle[0]]
        )
        hint = "remove one of the waits, or move the object into an addon that both depend on"
        problems.error(f"these wait for each other: {text}", place, hint, addon_name)


def _has_own_waits(addon: RenderedAddon) -> bool:
    """Say whether an addon waits for anything beyond its own objects and the order that stackgen gave it."""
    objects = [addon.kustomization, *(resource.data for resource in addon.applied)]
    own = set(map(_name, objects))
    return any(
        path[0] == "dependsOn" or not (name in own or name[2].endswith(layout.ROOT))
        for data in objects
        for name, path in _references(data)
        if not _is_ours(data, name, path) or data is not addon.kustomization
    )


def _is_ours(data: Object, name: _Name, path: tuple[Any, ...]) -> bool:
    return path[0] == "dependsOn" and (
        data["spec"]["dependsOn"][path[1]].get("readyExpr") == BY_GENERATION
        or name[2].endswith((layout.ROOT, layout.LINK))
    )


def _name(data: Object) -> _Name:
    return identify(data)[1:]


def _references(data: Object) -> Iterator[tuple[_Name, tuple[Any, ...]]]:
    """Yield the objects that a Flux object waits for, each with the path of the field that says so."""
    spec = data.get("spec")
    if not isinstance(spec, dict) or spec.get("suspend") or not (is_release(data) or is_kustomization(data)):
        return
    found = [
        (dig(spec, *path), path) for path in (("sourceRef",), ("chartRef",), ("chart", "spec", "sourceRef"))
    ]
    for key in (("dependsOn",), ("valuesFrom",), ("healthChecks",), ("postBuild", "substituteFrom")):
        items = dig(spec, *key) if key != ("healthChecks",) or not spec.get("wait") else None
        found += [(item, (*key, i)) for i, item in enumerate(items if isinstance(items, list) else ())]  # type: ignore[misc]
    for entry, path in found:
        # Someone else's `readyExpr` may hold from the start.
        if (
            dig(entry, "name")
            and not entry.get("optional")
            and entry.get("readyExpr") in (None, BY_GENERATION)
        ):
            namespace = entry.get("namespace") or identify(data).namespace
            yield (str(entry.get("kind") or data["kind"]), str(namespace), str(entry["name"])), path


class _Graph:
    def __init__(self) -> None:
        self.waits: dict[_Step, list[_Step]] = {}
        self.owners: dict[_Name, tuple[Mark, str]] = {}
        self.places: dict[tuple[_Step, _Step], tuple[Mark, str]] = {}  # of the waits that users wrote

    def add(self, data: Object, parent: Object | None, mark: Mark, addon: str) -> None:
        """Add the waits of an object, which the Kustomization `parent` applies."""
        name = _name(data)
        self.owners[name] = mark, addon
        self._wait((name, "ready"), (name, "started"))
        self._wait((name, "started"), (name, "exists"))
        if parent:
            self._wait((name, "exists"), (_name(parent), "started"))
            if parent["spec"].get("wait"):
                self._wait((_name(parent), "ready"), (name, "ready"))
        for other, path in _references(data):
            edge = (name, "ready" if path[0] == "healthChecks" else "started"), (other, "ready")
            self._wait(*edge)
            if not _is_ours(data, other, path):
                self.places[edge] = locate(data, "spec", *path) or mark, addon

    def _wait(self, step: _Step, other: _Step) -> None:
        self.waits.setdefault(step, []).append(other)
