"""The old repository against stackgen's output, both built by kustomize, object by object."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from stackgen.base.errors import InputError
from stackgen.base.tree import dig
from stackgen.compiler.manifests.kinds import is_cluster_scoped, is_namespaced
from stackgen.compiler.manifests.substitution import with_names
from stackgen.compiler.pipeline import Compiled
from stackgen.deep.content.kustomization import RemoteBaseError
from stackgen.features.importers.flux.bootstrap import source_of
from stackgen.features.importers.flux.build import Build, Kustomize, build
from stackgen.features.importers.flux.choice import Choice
from stackgen.features.importers.flux.old import Key, Unit, chart_reference, dependencies
from stackgen.features.importers.flux.root import holds_output, root_differences
from stackgen.features.importers.flux.rules import Pair
from stackgen.features.importers.flux.variables import live_identity
from stackgen.model import layout
from stackgen.model.files import FileTree, inner_path
from stackgen.model.flux_names import is_kustomization, is_release, kubeconfig_of
from stackgen.model.output import RenderedCluster
from stackgen.model.plan import Identity, Object, identify
from stackgen.output.diff.fields import field_changes

LOST = "it is not in the output"


class Difference(NamedTuple):
    kustomization: Key | None
    subject: str
    message: str


class Releases(NamedTuple):
    """How many HelmReleases the old cluster has, how many of them addons apply, and how many as charts."""

    found: int = 0
    managed: int = 0
    charts: int = 0


@dataclass
class Comparison:
    releases: Releases = field(default_factory=Releases)
    objects: int = 0  # the old ones that were compared, Kustomizations included
    deliberate: dict[str, list[str]] = field(default_factory=dict)  # the objects, by rule
    differences: list[Difference] = field(default_factory=list)
    renamed: list[tuple[Object, Object]] = field(default_factory=list)  # sources
    kept: set[Identity] = field(default_factory=set)  # spent ArtifactGenerators that an addon applies
    others: list[str] = field(default_factory=list)  # addons that have nothing to do with the old repository


def compare(choice: Choice, compiled: Compiled, run: Kustomize, whole: bool) -> Comparison:
    """Compares what a cluster's old Kustomizations apply with what its rendered addons do.

    With `whole`, an addon that the old repository lacks is a difference, if its stack was imported.
    """
    rendered = compiled.rendered
    root = rendered.sync[1]
    folder = inner_path(root["spec"]["path"]).removesuffix(f"/{layout.ROOT_FOLDER}")
    files = {f"{folder}/{path}": content for path, content in rendered.files.items()}
    listed = [item.data for item in build(files, root["spec"], run).items]
    result = _Comparer(choice, rendered, run, folder, files, listed).run(whole)
    old, taken = choice.old, {unit.key for unit in choice.taken}
    found = [
        (x, live_identity(i.data, x, old)) for x in old.units.values() for i in x.items if is_release(i.data)
    ]
    result.releases = Releases(
        len({(kubeconfig_of(unit.data), identity) for unit, identity in found}),
        len({(kubeconfig_of(unit.data), identity) for unit, identity in found if unit.key in taken}),
        sum(
            len(addon.releases) for addon in rendered.addons.values() if Key.of(addon.kustomization) in taken
        ),
    )
    lost = (
        root_differences(choice.old.bootstrap, rendered.sync, compiled.plan.lockdown) if choice.taken else ()
    )
    result.differences += [Difference(None, "Flux's bootstrap", message) for message in lost]
    return result


class _Comparer:
    def __init__(
        self,
        choice: Choice,
        rendered: RenderedCluster,
        run: Kustomize,
        folder: str,
        files: FileTree,
        listed: list[Object],
    ) -> None:
        self.choice = choice
        self.rendered = rendered
        self.kustomize = run
        self.result = Comparison()
        self.source, root = rendered.sync[:2]
        self.root = Key.of(root)
        self.folder = folder  # the cluster's, in the repository
        self.files = files
        self.listed = listed  # what the root Kustomization applies
        self.addons = {Key.of(data): data for data in self.listed if is_kustomization(data)}
        self.old_owners = {
            live_identity(item.data, unit, choice.old): str(unit.key)
            if unit is not choice.old.root
            else "the bootstrap Kustomization"
            for unit in choice.old.units.values()
            for item in unit.items
        }
        self.new_owners = {
            identify(resource.data): Key.of(addon.kustomization)
            for addon in rendered.addons.values()
            for resource in addon.applied
        }

    def run(self, whole: bool) -> Comparison:
        for unit in self.choice.replaced:
            self.allow("flattened", str(identify(unit.data)))
        for unit in self.choice.taken:
            self.result.objects += 1
            if new := self.addons.get(unit.key):
                self.kustomization(unit, new)
                self.contents(unit, new)
            else:
                self.differ(unit.key, identify(unit.data), "no addon has this Kustomization")
        self.other_addons(whole)
        self.namespaces()
        return self.result

    def allow(self, rule: str, subject: str) -> None:
        self.result.deliberate.setdefault(rule, []).append(subject)

    def differ(self, owner: Key | None, subject: object, message: str) -> None:
        self.result.differences.append(Difference(owner, str(subject), message))

    def settle(self, owner: Key, subject: Identity, pair: Pair) -> None:
        """Records the rules that a pair of objects used, and each difference that is left."""
        for rule in dict.fromkeys(pair.used):
            self.allow(rule, str(subject))
        for change in field_changes("", pair.old, pair.new):
            old, new = (text or "nothing" for text in (change.old, change.new))
            self.differ(owner, subject, f"{change.field}: {old} becomes {new}")

    def kustomization(self, unit: Unit, new: Object) -> None:
        old, choice = self.choice.kustomization(unit), self.choice
        pair, needs, source = Pair(old, new), choice.needs(unit), self.source
        if choice.is_confined(unit, self.root.namespace):
            own = choice.old.find(source_of(unit.spec.get("sourceRef"), unit.data))
            source = own if own and holds_output(own, source) else {**source, "kind": None}
        pair.kustomization(source, self.folder)
        if not choice.is_never_pruned(unit):
            pair.handed_over()
        if unit is choice.old.root:
            pair.used.append("loose")
        elif old["spec"].get("healthChecks") != unit.spec.get("healthChecks") or choice.is_empty(unit):
            pair.used.append("gate")
        indirect = {key for need in needs if need in self.addons for key in dependencies(self.addons[need])}
        pair.order(needs, {self.root, *indirect})
        pair.written_by_stackgen(choice.old.bootstrap.default_account)
        if unit.parent:
            pair.used.append("flattened")
        self.settle(unit.key, identify(new), pair)

    def contents(self, unit: Unit, kustomization: Object) -> None:
        try:
            built = build(self.files, kustomization["spec"], self.kustomize)
        except (InputError, RemoteBaseError) as error:
            self.differ(unit.key, identify(kustomization), f"the output can't be built: {error}")
            return
        old = {identify(item.data): item.data for item in self.choice.contents(unit)}
        new = {identify(item.data): item.data for item in built.items}
        made = {identify(i.data) for i in built.items if i.file == f"{built.folder}/{layout.RELEASE_FILE}"}
        renamed = self.renamed_sources(old, new, made)
        self.result.objects += len(old)
        for identity, data in old.items():
            counterpart, rule = _counterpart(data, old, new, renamed)
            if counterpart is None:
                self.missing(unit, data)
                continue
            pair = Pair(data, new.pop(counterpart))
            pair.handed_over()
            if rule:
                pair.used.append(rule)
                for side in (pair.old, pair.new):
                    side["metadata"] |= {"name": identity.name, "namespace": identity.namespace}
            if counterpart in made and is_release(data):
                pair.release(renamed)
            if counterpart in made:
                pair.written_by_stackgen(self.choice.old.bootstrap.default_account)
            self.settle(unit.key, identity, pair)
        self.result.kept |= new.keys() & self.choice.spent
        for data in (data for identity, data in new.items() if identity not in self.choice.spent):
            self.extra(unit.key, identify(with_names(data, dig(kustomization, "spec", "postBuild"))))
        for identity in self.choice.shared.get(unit.key, ()):
            self.allow("shared", str(identity))
        self.remote_bases(unit, built)
        for path in _lost_secrets(self.choice, unit, built):
            self.differ(unit.key, unit.places.get(path, path), "this SOPS file is not there byte for byte")

    def remote_bases(self, unit: Unit, built: Build) -> None:
        old = unit.build.remote if unit.build and unit is not self.choice.old.root else {}
        for url in sorted(old.keys() | built.remote.keys()):
            if old.get(url) == built.remote.get(url):
                self.allow("remote-base", url)
            else:
                self.differ(unit.key, url, "this remote base is on one side only, or is changed differently")

    def renamed_sources(
        self, old: Mapping[Identity, Object], new: Mapping[Identity, Object], made: set[Identity]
    ) -> dict[Identity, Identity]:
        renamed = {}
        for identity in sorted(each for each in made if each in old and is_release(new[each])):
            before, after = (
                source_of(chart_reference(side[identity]), side[identity]) for side in (old, new)
            )
            if (
                before in old.keys() - new.keys()
                and after in made - old.keys()
                and before[:3] == after[:3]
                and re.fullmatch(".+-[0-9a-f]{8}", after.name)
                and self.choice.old.users[before] == 1
            ):
                self.result.renamed.append((old[before], new[after]))
                renamed[before] = after
        return renamed

    def missing(self, unit: Unit, data: Object) -> None:
        identity = identify(with_names(data, unit.spec.get("postBuild")))
        owner = self.new_owners.get(identity)
        moved = owner and owner != unit.key
        self.differ(unit.key, identity, f"its owner becomes {owner}" if moved else LOST)

    def extra(self, key: Key, identity: Identity) -> None:
        owner = self.old_owners.get(identity)
        message = f"it is taken from {owner}" if owner else "it is not in the old repository"
        self.differ(key, identity, message)

    def other_addons(self, whole: bool) -> None:
        """Checks the addons that stand for no imported Kustomization.

        Those of other stacks may be new, or were handed over earlier; but they must take no old object.
        """
        taken = {unit.key for unit in self.choice.taken}
        stacks = {_stack(self.addons[key]) for key in taken if key in self.addons}
        for key, data in self.addons.items():
            if key in taken or (key in self.choice.old.units and not whole):
                continue
            if key in self.choice.old.units:
                self.differ(key, identify(data), "it is in the output, but the old one can't be compared")
            elif whole and _stack(data) in stacks:
                self.differ(key, identify(data), "it is not in the old repository")
            else:
                self.result.others.append(str(dig(data, "metadata", "labels", layout.ADDON_LABEL)))
                for identity in (each for each, owner in self.new_owners.items() if owner == key):
                    if identity in self.old_owners:
                        self.extra(key, identity)

    def namespaces(self) -> None:
        """Checks that the root only creates the imported addons' Namespaces, and takes none over.

        One that the fleet's other addons run in is not made for the sake of these.
        """
        taken = {unit.key for unit in self.choice.taken}
        of_others = {identity.namespace for identity, owner in self.new_owners.items() if owner not in taken}
        homes = {
            identify(data).namespace: unit.key
            for unit in self.choice.taken
            for data in (unit.data, *(item.data for item in unit.items))
            if identify(data).namespace not in of_others
        }
        for data in (each for each in self.listed if not is_kustomization(each)):
            identity, annotations = identify(data), dig(data, "metadata", "annotations") or {}
            if identity.name not in homes and identity not in self.old_owners:
                continue
            if (annotations.get(layout.SSA), annotations.get(layout.PRUNE)) == ("IfNotPresent", "disabled"):
                self.allow("namespace", str(identity))
            else:
                owner = self.old_owners.get(identity, "whoever made it")
                message = f"the root takes it from {owner}; set `existingNamespace: true` on its addons"
                self.differ(homes.get(identity.name), identity, message)


def _stack(kustomization: Object) -> object:
    return dig(kustomization, "metadata", "labels", layout.STACK_LABEL)


def _counterpart(
    data: Object,
    old: Mapping[Identity, Object],
    new: Mapping[Identity, Object],
    renamed: Mapping[Identity, Identity],
) -> tuple[Identity | None, str]:
    """Returns the identity of an old object in the output, and the rule that lets that differ, if any."""
    identity = identify(data)
    if identity in new:
        return identity, ""
    if identity in renamed:
        return renamed[identity], "source-name"
    # Flux can't apply a namespaced object that names no namespace, so such a custom resource has none.
    if is_cluster_scoped(data) or not (identity.namespace or is_namespaced(data)):
        for other in new.keys() - old.keys():
            if other._replace(namespace="") == identity._replace(namespace=""):
                return other, "cluster-scope"
    return None, ""


def _lost_secrets(choice: Choice, unit: Unit, built: Build) -> Iterator[str]:
    assert unit.build
    kept, files = set(built.encrypted.values()), {item.file for item in choice.own(unit)}
    elsewhere = {item.file for item in unit.build.items} - files
    return (path for path, x in unit.build.encrypted.items() if x not in kept and path not in elsewhere)
