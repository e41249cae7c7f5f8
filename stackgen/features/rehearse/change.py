"""One cluster's change: both sides of its output, and the addons that a rehearsal of it needs."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

from stackgen.base.tree import dig
from stackgen.compiler.pipeline import Compiled
from stackgen.compiler.resolve.layering import Layering
from stackgen.deep.content.inputs import AddonInput, addon_inputs
from stackgen.deep.content.sides import Side
from stackgen.deep.tools.documents import Documents, objects_in
from stackgen.model import layout
from stackgen.model.files import FileTree
from stackgen.model.fleet import Fleet
from stackgen.model.flux_names import is_kustomization
from stackgen.model.inputs.rehearsal import RehearsalSettings
from stackgen.model.inputs.validation import validate
from stackgen.model.plan import ClusterPlan, Object, identify
from stackgen.output.guard.objects import identity_of
from stackgen.output.state.cluster_state import ClusterState
from stackgen.yamlio.emit import emit_all

# What a rehearsal sets for itself, or has applied before Flux sees an addon's objects.
_NOT_REHEARSED = ("path", "sourceRef", "interval", "retryInterval", "timeout", "commonMetadata", "kubeConfig")


@dataclass
class Output:
    """One side of a cluster's output, by addon."""

    kustomizations: dict[str, Object] = field(default_factory=dict)
    inputs: dict[str, AddonInput] = field(default_factory=dict)
    needs: dict[str, list[str]] = field(default_factory=dict)  # directly
    namespaces: dict[str, Object] = field(default_factory=dict)  # those that the root makes

    @classmethod
    def read(cls, files: FileTree, state: ClusterState, plan: ClusterPlan, present: list[Object]) -> Output:
        """Cuts a cluster's files into addons. They may read variables and values from `present` objects."""
        texts = (files.get(path, b"") for path in (layout.ADDONS_FILE, layout.LINK_FILE))
        own, addons = objects_in(each for text in texts for each in Documents().read(text)), state["addons"]
        kustomizations = {
            name: data
            for data in filter(is_kustomization, own)
            if (name := dig(data, "metadata", "labels", layout.ADDON_LABEL)) in addons
        }
        inputs = addon_inputs(
            files, kustomizations, plan, lambda x: map(identity_of, addons[x].get("objects", ()))
        )
        if held := [data for data in present if data["kind"] in ("ConfigMap", "Secret")]:
            file = (f"addons/-/{layout.RELEASE_FILE}", emit_all(held).encode())
            for name, given in inputs.items():
                holder = given._replace(name="-", files=(file,), spec="{}", reads=())
                inputs[name] = given._replace(reads=(*given.reads, holder))
        needs = {
            name: [x for key in ("dependsOn", "after") for x in dig(addons, name, key) or () if x in inputs]
            for name in inputs
        }
        return cls(
            kustomizations, inputs, needs, {identify(x).name: x for x in own if x["kind"] == "Namespace"}
        )

    @property
    def side(self) -> Side:
        return Side(
            self.inputs, {name: tuple(sorted(_reach([name], self.needs) - {name})) for name in self.needs}
        )

    def content(self, addon: str) -> object:
        """Returns all that decides what a rehearsal of an addon does, or None if there is no such addon."""
        if addon not in self.inputs:
            return None
        given, data = self.inputs[addon], self.kustomizations[addon]
        spec = {key: value for key, value in data["spec"].items() if key not in _NOT_REHEARSED}
        return (
            identify(data),
            json.dumps(spec, sort_keys=True),
            given.spec,
            given.files,
            [x.files for x in given.reads],
        )


@dataclass
class Change:
    built: Compiled
    old: Output
    new: Output
    settings: RehearsalSettings
    # What only the addons' objects show:
    users: frozenset[str] = frozenset()  # of something that changes
    neighbours: frozenset[str] = frozenset()

    @classmethod
    def read(
        cls,
        fleet: Fleet,
        built: Compiled,
        state: ClusterState,
        old_files: FileTree,
        old_state: ClusterState | None,
    ) -> Change:
        plan = built.plan
        settings = _settings(fleet, plan)
        old = Output.read(old_files, old_state, plan, settings.objects) if old_state else Output()
        return cls(built, old, Output.read(built.rendered.files, state, plan, settings.objects), settings)

    @cached_property
    def changed(self) -> list[str]:
        """The addons that come, go or differ, and those that live in a Namespace that differs."""
        old, new = self.old, self.new
        relabelled = {name for name, data in new.namespaces.items() if old.namespaces.get(name, data) != data}
        names = sorted({*old.inputs, *new.inputs})
        return [x for x in names if old.content(x) != new.content(x) or relabelled & self.namespaces_of(x)]

    @cached_property
    def affected(self) -> set[str]:
        """The changed addons, and all that need them."""
        return self._dependants | self.users

    @cached_property
    def selected(self) -> list[str]:
        return sorted(_reach(self._dependants, self._needs) | self.users | self.neighbours)

    def namespaces_of(self, addon: str) -> set[str]:
        if not (plan := self.built.plan.addons.get(addon)):
            return set()
        written = (identify(each.data).namespace for each in self.built.rendered.addons[addon].applied)
        return set(filter(None, (plan.namespace, *(x.namespace for x in plan.charts.values()), *written)))

    def fingerprint(self, *versions: str) -> str:
        """Returns a digest that is equal for clusters whose changed addons differ only in the cluster's name.

        The other addons of the rehearsal must have the same names and versions, and those in the changed
        addons' namespaces the same names. A name with a dot, which many kinds refuse, stands for no other.
        """
        homes = {namespace for name in self.changed for namespace in self.namespaces_of(name)}
        lodgers = sorted(name for name in self.new.inputs if homes & self.namespaces_of(name))
        facts: list[object] = [versions, self.settings.model_dump(), self.selected, lodgers]
        used = {namespace for name in self.selected for namespace in self.namespaces_of(name)}
        for side in (self.old, self.new):
            facts += [[*map(side.content, self.changed)], [side.namespaces.get(x) for x in sorted(used)]]
            facts += [
                dig(side.kustomizations, x, "metadata", "annotations", layout.VERSION) for x in self.selected
            ]
        name = self.built.plan.cluster.name
        nameless = re.sub(rf"(?<![^\W_]){re.escape(name)}(?![^\W_])", "\0" + "." * ("." in name), repr(facts))
        return hashlib.sha256(nameless.encode()).hexdigest()

    @cached_property
    def _dependants(self) -> set[str]:
        edges: dict[str, list[str]] = {}
        for name, needed in self._needs.items():
            for each in needed:
                edges.setdefault(each, []).append(name)
        return _reach(self.changed, edges)

    @cached_property
    def _needs(self) -> dict[str, list[str]]:
        sides = self.old.needs, self.new.needs
        return {name: [x for each in sides for x in each.get(name, ())] for side in sides for name in side}


def _reach(start: Iterable[str], edges: dict[str, list[str]]) -> set[str]:
    found, pending = set[str](), [*start]
    while pending:
        if (name := pending.pop()) not in found:
            found.add(name)
            pending += edges.get(name, ())
    return found


def _settings(fleet: Fleet, plan: ClusterPlan) -> RehearsalSettings:
    """Merges `rehearsal` over a cluster's layers. Objects add up, and for the rest the highest layer wins."""
    merged: Object = {}
    for layer in (layer for tier in Layering(fleet).tiers(plan.cluster) for layer in tier if layer.rehearsal):
        merged |= {
            **layer.rehearsal,
            "objects": [*merged.get("objects", ()), *layer.rehearsal.get("objects", ())],
        }
    return validate(RehearsalSettings, merged)
