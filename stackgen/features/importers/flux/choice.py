"""Which Kustomizations become addons, and what each must wait for once none is nested."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cached_property

from stackgen.base.errors import InputError, suggest
from stackgen.base.tree import dig
from stackgen.deep.content.contents import maps
from stackgen.features.importers.flux.bootstrap import SOURCE_GROUP, source_of
from stackgen.features.importers.flux.build import Item
from stackgen.features.importers.flux.old import Key, OldCluster, Skip, Unit
from stackgen.features.importers.flux.variables import live_identity
from stackgen.model import layout
from stackgen.model.flux_names import kubeconfig_of
from stackgen.model.plan import Identity, Object, identify

_WITHOUT_HEALTH = ("rbac.authorization.k8s.io", "networking.k8s.io", SOURCE_GROUP)
_CORE_WITH_HEALTH = ("Pod", "Service", "PersistentVolumeClaim")


@dataclass
class Choice:
    """Which Kustomizations of one cluster are imported, replaced or skipped."""

    old: OldCluster
    present: Collection[Key]  # those that the fleet has already
    taken: list[Unit] = field(default_factory=list)
    replaced: list[Unit] = field(default_factory=list)  # they held nothing but Kustomizations that move
    held: list[Unit] = field(default_factory=list)  # other repositories', among an addon's manifests
    skipped: list[Skip] = field(default_factory=list)
    # The objects that a Kustomization leaves to another one that applied them too, with that one.
    shared: dict[Key, dict[Identity, Key]] = field(default_factory=dict)

    @cached_property
    def moved(self) -> set[Key]:
        """The Kustomizations that their old owner no longer applies."""
        return {*self.present, *(unit.key for unit in (*self.taken, *self.replaced))}

    @cached_property
    def namespaces(self) -> set[str]:
        """The Namespaces that the imported addons apply."""
        units = (x for x in self.taken if not x.suspended_by and "kubeConfig" not in x.spec)
        found = ((x, item.data) for x in units for item in x.items if item.data["kind"] == "Namespace")
        return {live_identity(data, unit, self.old).name for unit, data in found}

    @cached_property
    def spent(self) -> set[Identity]:
        """The ArtifactGenerators in the cluster's folder whose artifacts only what moves has read."""
        units = (unit for unit in self.old.units.values() if unit.key in self.moved)
        users = Counter(source_of(unit.spec.get("sourceRef"), unit.data) for unit in units)
        found = set()
        for data in (item.data for item in self.old.root.items if item.data["kind"] == "ArtifactGenerator"):
            listed = maps(dig(data, "spec", "artifacts"))
            made = [source_of({"kind": "ExternalArtifact", "name": x.get("name")}, data) for x in listed]
            if any(map(users.get, made)) and all(users[each] == self.old.users[each] for each in made):
                found.add(identify(data))
        return found

    def own(self, unit: Unit) -> list[Item]:
        """Returns a Kustomization's objects, without those that move to the root or to another one.

        What is skipped in the cluster's folder stays with the bootstrap.
        """
        is_root = unit is self.old.root
        gone = {x.listed for x in unit.children if x.key in self.moved or (is_root and not x.foreign)}
        gone |= self.shared.get(unit.key, {}).keys() | (self.spent if is_root else set())
        return [item for item in unit.items if identify(item.data) not in gone]

    def contents(self, unit: Unit) -> list[Item]:
        """Returns what a Kustomization's addon applies. One that is only waited for gets a ConfigMap."""
        metadata = {"name": f"{unit.key.name}-gate", "namespace": unit.key.namespace}
        gate = Item({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata}, None)
        return [gate] if self.is_empty(unit) else self.own(unit)

    def is_empty(self, unit: Unit) -> bool:
        return not self.own(unit) and (unit is self.old.root or not (unit.build and unit.build.remote))

    def is_awaited(self, unit: Unit) -> bool:
        """Tells whether something waits for a Kustomization in a way that the addons' order can't say."""
        return any(
            unit.key in other.checked or (other.key not in self.moved and unit.key in other.depends_on)
            for other in self.old.units.values()
        )

    def is_confined(self, unit: Unit, flux_namespace: str) -> bool:
        """Tells whether the controller's flags keep a Kustomization from the source in Flux's namespace."""
        return self.old.bootstrap.confined and unit.key.namespace != flux_namespace

    def kustomization(self, unit: Unit) -> Object:
        """Returns a Kustomization with what its parent and the controller's flags did for it, spelt out."""
        spec, metadata = dict(unit.spec), unit.data["metadata"]
        if account := self.old.bootstrap.default_account:
            spec.setdefault("serviceAccountName", account)
        if self.is_never_pruned(unit):
            metadata = {
                **metadata,
                "annotations": {**(metadata.get("annotations") or {}), layout.PRUNE: "disabled"},
            }
        children = [child.data for child in unit.children if child.key in self.moved]
        if spec.get("wait") and children and unit is not self.old.root and self.is_awaited(unit):
            watched = (data for data in (*children, *(x.data for x in self.own(unit))) if _has_health(data))
            spec |= {"wait": False, "healthChecks": [self._check(data, unit) for data in watched]}
        return {**unit.data, "metadata": metadata, "spec": spec}

    def is_never_pruned(self, unit: Unit) -> bool:
        return unit is not self.old.root and self.old.owner_of(unit).spec.get("prune") is False

    def _check(self, data: Object, unit: Unit) -> Object:
        _, kind, namespace, name = live_identity(data, unit, self.old)
        where = {"namespace": namespace} if namespace else {}
        return {"apiVersion": data["apiVersion"], "kind": kind, "name": name, **where}

    def needs(self, unit: Unit) -> dict[Key, Object]:
        """Returns what a Kustomization must wait for once it is no longer nested.

        That is its dependencies, its parents', and the children of each dependency that waits for them.
        """
        found: dict[Key, Object] = {}
        seen = {unit.key}

        def add(key: Key, entry: Object) -> None:
            if key in seen:
                return
            seen.add(key)
            other = self.old.units.get(key)
            if other in self.replaced and other:
                for holder in (other, *other.ancestors):
                    for inner, written in holder.depends_on.items():
                        add(inner, written)
                for owner in self.shared.get(key, {}).values():
                    add(owner, {})
            else:
                found[key] = entry
            if key == Key.of(self.old.bootstrap.kustomization) and self.old.root in self.taken:
                add(self.old.root.key, {})
            if (
                other
                and other.spec.get("wait")
                and other not in unit.ancestors
                and not other.spec.get("suspend")
            ):
                for child in other.children:
                    if child.key in self.moved or other in self.replaced:
                        add(child.key, {})

        for holder in (unit, *unit.ancestors):
            for key, entry in holder.depends_on.items():
                add(key, entry)
        return found


def choose(
    old: OldCluster, only: Sequence[str], present: Collection[Key], refused: Mapping[Key, str], again: bool
) -> Choice:
    """Decides which of a cluster's Kustomizations become addons.

    With `again`, those that are `present` are taken too. Choosing a parent chooses its children.
    """
    choice = Choice(old, present, skipped=[] if only else list(old.skipped))
    chosen = [
        unit
        for unit in old.units.values()
        if not only or any(_matches(each.key, glob) for each in (unit, *unit.ancestors) for glob in only)
    ]
    reasons = {}
    for unit in chosen:
        reason = unit.obstacle or ("" if unit.key in present else refused.get(unit.key))
        if unit.key in present and not again:
            reasons[unit] = "the fleet has it already"
        elif reason or not (unit.items or (unit.build and unit.build.remote) or unit is old.root):
            reasons[unit] = reason or "it applies nothing"
        else:
            choice.taken.append(unit)
    _share(choice)
    for unit in [x for x in choice.taken if choice.is_empty(x)]:
        if unit is old.root:
            choice.taken.remove(unit)
        elif not (_has_checks(unit) or choice.is_awaited(unit)):
            choice.taken.remove(unit)
            choice.replaced.append(unit)
    for unit, reason in reasons.items():
        if unit.foreign and old.owner_of(unit).key in {*present, *(x.key for x in choice.taken)}:
            choice.held.append(unit)
        else:
            choice.skipped.append(Skip(f"Kustomization {unit.key}", reason, unit.mark))
    choice.skipped += [Skip(str(x), "only what is imported reads it") for x in sorted(choice.spent)]
    return choice


def _has_checks(unit: Unit) -> bool:
    return bool(unit.spec.get("healthChecks") and not unit.spec.get("wait"))


def _has_health(data: Object) -> bool:
    group, kind, _, _ = identify(data)
    return group not in _WITHOUT_HEALTH if group else kind in _CORE_WITH_HEALTH


def _share(choice: Choice) -> None:
    """Gives each object that several Kustomizations apply to one of them: the one that comes first."""
    old = choice.old
    there = [x for x in old.units.values() if x.key in choice.present and x not in choice.taken]
    owners: dict[tuple[Identity, str | None], Key] = {}

    def rank(unit: Unit) -> tuple[bool, bool, int]:
        return unit not in there, bool(unit.suspended_by), _depth(unit, old, ())

    for unit in sorted((*there, *choice.taken), key=rank):
        for item in choice.own(unit):
            identity = live_identity(item.data, unit, old)
            owner = owners.setdefault((identity, kubeconfig_of(unit.data)), unit.key)
            if owner != unit.key and "${" not in str(identity):
                choice.shared.setdefault(unit.key, {})[identify(item.data)] = owner


def _depth(unit: Unit, old: OldCluster, above: tuple[Unit, ...]) -> int:
    """Returns the length of the chain of first dependencies and parents that leads to a Kustomization."""
    first = next((old.units[key] for key in unit.depends_on if key in old.units), unit.parent)
    return 0 if not first or unit in above else 1 + _depth(first, old, (*above, unit))


def check_globs(only: Sequence[str], clusters: Iterable[OldCluster]) -> None:
    """Raises if one of the `--only` globs matches no Kustomization."""
    keys = [key for cluster in clusters for key in cluster.units]
    for glob in only:
        if not any(_matches(key, glob) for key in keys):
            hint = suggest(glob, {key.name for key in keys}, "" if keys else "check --cluster-path")
            raise InputError(f"no Kustomization matches '{glob}'", hint=hint)


def _matches(key: Key, glob: str) -> bool:
    return fnmatchcase(str(key) if "/" in glob else key.name, glob)
