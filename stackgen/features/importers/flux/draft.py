"""The conversion of one Kustomization of one cluster to an addon."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from enum import IntEnum
from typing import NamedTuple

from stackgen.base.errors import InputError
from stackgen.base.tree import dig
from stackgen.compiler.flux.namespaces import BUILT_IN
from stackgen.compiler.manifests.secrets import is_encrypted_file
from stackgen.deep.content.contents import maps
from stackgen.deep.content.kustomization import FIELDS
from stackgen.features.importers.flux.build import Build, Item
from stackgen.features.importers.flux.choice import Choice
from stackgen.features.importers.flux.layout import Tree
from stackgen.features.importers.flux.notes import MARKER, Note, key_in, markers, note_of, noted, with_notes
from stackgen.features.importers.flux.old import Key, Unit
from stackgen.features.importers.flux.overrides import VARIES, Target
from stackgen.features.importers.flux.pieces import Piece, Writer, kept, whole
from stackgen.features.importers.flux.release import ConvertedRelease, convert_release, is_convertible
from stackgen.features.importers.flux.text import Appended, Names, as_input
from stackgen.model.flux_names import is_release
from stackgen.model.plan import Identity, Object, identify

BUILD_FIELDS = ("sourceRef", "path", *FIELDS, "ignoreMissingComponents")
"""The fields of a Kustomization that only say which objects it applies."""

Overrides = dict[str, Target]
"""Old objects by their key under `flux`."""


class Form(IntEnum):
    """The ways to write a Kustomization's objects, best first. The first that proves equal is taken."""

    FILES = 0  # as kustomize built them
    KEPT = 1  # the old kustomization, less the releases that became charts
    WHOLE = 2  # the old kustomization, and no charts


@dataclass
class Shape:
    """How an addon is written, on all its clusters."""

    form: Form = Form.FILES
    several: bool = False  # its releases go into `charts`
    plain: set[Identity] = field(default_factory=set)  # releases that stay among the manifests


class ClusterContext(NamedTuple):
    """What a cluster already has in the fleet."""

    flux_namespace: str
    decryption_secret: str | None
    addons: Mapping[Key, str]  # by their Kustomization, those being imported included
    namespaces: Collection[str]  # those that its root or its addons own
    account: str | None  # for the Flux objects that name none
    source: Object  # the one that reads the output
    settings: Object  # the `flux` keys that it must be given


@dataclass
class Draft:
    """An addon as one cluster needs it, before clusters are merged into a stack."""

    unit: Unit
    settings: Object = field(default_factory=dict)
    targets: Overrides = field(default_factory=dict)
    charts: dict[str, ConvertedRelease] = field(default_factory=dict)
    releases: dict[str, list[Identity]] = field(default_factory=dict)  # what each chart stands for
    outside: Appended | None = None  # dependencies that are no addons
    pieces: list[Piece] = field(default_factory=list)


def draft(unit: Unit, choice: Choice, context: ClusterContext, shape: Shape) -> Draft:
    """Converts a Kustomization to an addon of the given shape, or raises if that can't hold it."""
    assert unit.build
    name, items = context.addons[unit.key], choice.contents(unit)
    build = replace(unit.build, remote={}) if unit is choice.old.root else unit.build
    result, writer = Draft(unit), Writer(build, items)
    is_here = "kubeConfig" not in unit.spec  # `namespace` and `chart` are about the cluster that Flux runs on
    namespace = writer.given_namespace() if is_here and shape.form is Form.FILES else None
    releases = _releases(items, build, shape) if is_here else []
    names = Counter(identify(item.data).name for item in releases)
    chart: Object = {}
    for item in releases:
        identity = identify(item.data)
        entry = identity.name if names[identity.name] == 1 else f"{identity.namespace}-{identity.name}"[:63]
        entry = entry.replace(".", "-") if shape.several else name
        neighbours = {identify(x.data): x for x in items}
        converted = convert_release(entry, item, neighbours, writer, choice.old, context.account)
        result.releases[entry] = converted.absorbed
        if shape.several:
            result.charts[noted(entry, Note(build.written(item).heading))] = converted
        else:
            namespace, chart, result.targets = identity.namespace, converted.settings, converted.targets
    absorbed = {identity for each in result.releases.values() for identity in each}
    items = [item for item in items if identify(item.data) not in absorbed]
    if shape.form is Form.FILES:
        result.pieces = writer.pieces(items, namespace, unit.places)
    elif items or build.remote:
        if unit is choice.old.root and unit.build.remote:
            raise InputError("it can't be told from the remote bases of the cluster's folder")
        result.pieces = [(kept if shape.form is Form.KEPT else whole)(build, items)]
    if not shape.several and releases and (heading := build.written(releases[0]).heading):
        chart = {noted(key, Note(heading)) if key == "chart" else key: x for key, x in chart.items()}
    depends_on, outside = _dependencies(unit, choice, context)
    gate = unit.suspended_by
    settings = {
        **_namespaces(namespace, result, choice, context),
        noted("dependsOn", note_of(key_in(unit.spec, "dependsOn"))): Names(depends_on),
        "allowPlaintextSecrets": build.plaintext and bool(result.pieces),
        **chart,
    }
    result.settings = {key: value for key, value in settings.items() if value}
    if gate:
        result.settings[noted("enabled", Note(after=f"# its parent {gate.key.name} was suspended"))] = False
    is_encrypted = any(is_encrypted_file(x) for piece in result.pieces for x in piece.files.values())
    result.targets = {
        "kustomization": _kustomization(name, unit, choice, context, is_encrypted),
        **result.targets,
    }
    result.outside = Appended(outside) if outside else None
    if shape.form is not Form.WHOLE:
        _check_whole(result, build, shape.form, choice.contents(unit))
    return result


def convertible(unit: Unit, choice: Choice, shape: Shape) -> list[Identity]:
    """Returns the releases of a Kustomization that can be charts."""
    assert unit.build
    return [identify(item.data) for item in _releases(choice.contents(unit), unit.build, shape)]


def _releases(items: list[Item], build: Build, shape: Shape) -> list[Item]:
    """Returns the releases that become charts. One whose image a marked kustomization sets can't."""
    tree = Tree(build.files)
    configs = (x for folder in tree.folders(build.folder) for x in tree.documents(tree.find(folder)))
    images = [x for each in configs for x in maps(dig(with_notes(each.data, [each]), "images")) if markers(x)]
    return [
        item
        for item in (items if shape.form is not Form.WHOLE else ())
        if is_release(item.data)
        and identify(item.data) not in shape.plain
        and is_convertible(item.data)
        and not any(f"'image': '{x.get('newName') or x.get('name')}" in repr(item.data) for x in images)
    ]


def _check_whole(result: Draft, build: Build, form: Form, items: list[Item]) -> None:
    """Raises if the draft lacks a remote base or an image automation marker, which no comparison sees."""
    if form is Form.FILES and build.remote:
        raise InputError("it has a remote base")
    sources = {id(each): each for item in items for each in build.sources(item)}
    known = {marker for each in sources.values() for marker in MARKER.findall(each.text)}
    known |= {x for item in build.items for x in MARKER.findall(build.written(item).text)}
    everywhere = {
        x for content in build.files.values() for x in MARKER.findall(content.decode(errors="ignore"))
    }
    wanted = {x for item in items for x in markers(with_notes(item.data, build.sources(item)))}
    parts: list[Draft | ConvertedRelease] = [result, *result.charts.values()]
    texts = [as_input(x) for part in parts for x in (part.settings, *(t.old for t in part.targets.values()))]
    texts += [content.decode(errors="ignore") for piece in result.pieces for content in piece.files.values()]
    wanted |= everywhere - known if form is Form.FILES else set()
    if lost := wanted - {marker for text in texts for marker in MARKER.findall(text)}:
        raise InputError(f"it would lose the marker {min(lost)}")


def _namespaces(namespace: str | None, result: Draft, choice: Choice, context: ClusterContext) -> Object:
    """Returns the addon's `namespace` and `existingNamespace`, and gives its `charts` their own."""
    homes = {name: result.releases[name][0].namespace for name in result.charts}
    borrowed = {x for x in (namespace, *homes.values()) if x and not _is_left_out(x, choice, context)}
    for_all = set(context.namespaces).isdisjoint((namespace, *homes.values()))
    for name, home in homes.items():
        own = {"namespace": home} if home != (namespace or name) else {}
        if not for_all and (home in borrowed) != (namespace in borrowed):
            own["existingNamespace"] = home in borrowed  # type: ignore[assignment]
        result.charts[name].settings |= own
    return {"namespace": namespace, "existingNamespace": bool(borrowed) if for_all else namespace in borrowed}


def _is_left_out(namespace: str, choice: Choice, context: ClusterContext) -> bool:
    """Tells whether an addon in this namespace changes nothing about who owns the Namespace."""
    return namespace in (*BUILT_IN, context.flux_namespace, *context.namespaces, *choice.namespaces)


def _dependencies(unit: Unit, choice: Choice, context: ClusterContext) -> tuple[list[str], list[Object]]:
    addons, outside = [], []
    for key, entry in choice.needs(unit).items():
        other = choice.old.units.get(key)
        is_off = other and other.suspended_by and not unit.suspended_by
        if key in context.addons and not entry.get("readyExpr") and not is_off:
            addons.append(context.addons[key])
        else:
            where = {"namespace": key.namespace} if key.namespace != unit.key.namespace else {}
            ready = {"readyExpr": entry["readyExpr"]} if entry.get("readyExpr") else {}
            outside.append({"name": key.name, **where, **ready})
    return addons, outside


def _kustomization(
    name: str, unit: Unit, choice: Choice, context: ClusterContext, is_encrypted: bool
) -> Target:
    data = choice.kustomization(unit)
    spec = {key: value for key, value in data["spec"].items() if key not in (*BUILD_FIELDS, "dependsOn")}
    built: Object = {"prune": True, "wait": True, "interval": "10m", "retryInterval": "1m", "timeout": VARIES}
    if context.account:
        built["serviceAccountName"] = context.account
    if choice.is_confined(unit, context.flux_namespace):
        built["sourceRef"] = {"name": VARIES, "namespace": context.flux_namespace}
        spec["sourceRef"] = {"name": unit.spec["sourceRef"]["name"]}
    if is_encrypted:
        keys = {"secretRef": {"name": context.decryption_secret}} if context.decryption_secret else {}
        built["decryption"] = {"provider": "sops", **keys}
    return Target({**data, "spec": spec}, {"name": name, "namespace": context.flux_namespace}, built)
