"""The conversion of one Kustomization of one cluster to an addon."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple

from stackgen.compiler.flux.namespaces import BUILT_IN
from stackgen.deep.content.kustomization import FIELDS
from stackgen.features.importers.flux.choice import Choice
from stackgen.features.importers.flux.old import Key, Unit, chart_reference
from stackgen.features.importers.flux.overrides import VARIES, Target
from stackgen.features.importers.flux.pieces import Piece, Writer, whole
from stackgen.features.importers.flux.release import convert_release
from stackgen.features.importers.flux.text import Appended, Names
from stackgen.model.flux_names import is_release
from stackgen.model.plan import Object, identify

BUILD_FIELDS = ("sourceRef", "path", *FIELDS, "ignoreMissingComponents")
"""The fields of a Kustomization that only say which objects it applies."""


class Form(IntEnum):
    """The ways to write a Kustomization as an addon, best first.

    The import takes the first that proves equal.
    """

    CHART = 0
    MANIFESTS = 1
    KUSTOMIZATION = 2


class ClusterContext(NamedTuple):
    """What a cluster already has in the fleet."""

    flux_namespace: str
    decryption_secret: str | None
    addons: Mapping[Key, str]  # by their Kustomization, those being imported included
    namespaces: Collection[str]  # those that its root or its addons own


@dataclass
class Draft:
    """An addon as one cluster needs it, before clusters are merged into a stack."""

    unit: Unit
    settings: Object = field(default_factory=dict)
    targets: dict[str, Target] = field(default_factory=dict)  # by their key under `flux`
    outside: Appended | None = None  # dependencies that are no addons
    pieces: list[Piece] = field(default_factory=list)


def draft(unit: Unit, choice: Choice, context: ClusterContext, form: Form) -> Draft:
    """Converts a Kustomization to an addon in the given form."""
    assert unit.build
    name, items = context.addons[unit.key], choice.contents(unit)
    result, writer = Draft(unit), Writer(unit.build, items)
    namespace, chart = None, {}
    if form is Form.KUSTOMIZATION:
        moved = [child.listed for child in unit.children if child.key in choice.moved]
        result.pieces = [whole(unit.build, moved)]
    elif "kubeConfig" in unit.spec:  # `namespace` and `chart` are about the cluster that Flux runs on
        result.pieces = writer.pieces(items, None, unit.places)
    else:
        releases = [item for item in items if is_release(item.data)]
        namespace = writer.given_namespace()
        if form is Form.CHART and len(releases) == 1 and chart_reference(releases[0].data):
            converted = convert_release(
                name, writer.restored(releases[0]), [item.data for item in items], choice.old
            )
            namespace, chart = identify(releases[0].data).namespace, converted.settings
            result.targets = converted.targets
            items = [item for item in items if identify(item.data) not in converted.absorbed]
        result.pieces = writer.pieces(items, namespace, unit.places)
    depends_on, outside = _dependencies(unit, choice, context)
    settings = {
        "namespace": namespace,
        "existingNamespace": bool(namespace) and not _is_left_out(str(namespace), choice, context),
        "dependsOn": Names(depends_on),
        "allowPlaintextSecrets": unit.build.plaintext,
        **chart,
    }
    result.settings = {key: value for key, value in settings.items() if value}
    result.targets = {"kustomization": _kustomization(name, unit, context), **result.targets}
    result.outside = Appended(outside) if outside else None
    return result


def _is_left_out(namespace: str, choice: Choice, context: ClusterContext) -> bool:
    """Tells whether an addon in this namespace changes nothing about who owns the Namespace."""
    return namespace in (*BUILT_IN, context.flux_namespace, *context.namespaces) or any(
        item.data["kind"] == "Namespace" and item.data["metadata"]["name"] == namespace
        for unit in choice.taken
        for item in unit.items
    )


def _dependencies(unit: Unit, choice: Choice, context: ClusterContext) -> tuple[list[str], list[Object]]:
    addons, outside = [], []
    for key, entry in choice.needs(unit).items():
        if key in context.addons and not entry.get("readyExpr"):
            addons.append(context.addons[key])
        else:
            where = {"namespace": key.namespace} if key.namespace != unit.key.namespace else {}
            ready = {"readyExpr": entry["readyExpr"]} if entry.get("readyExpr") else {}
            outside.append({"name": key.name, **where, **ready})
    return addons, outside


def _kustomization(name: str, unit: Unit, context: ClusterContext) -> Target:
    spec = {key: value for key, value in unit.spec.items() if key not in (*BUILD_FIELDS, "dependsOn")}
    built: Object = {"prune": True, "wait": True, "interval": "10m", "retryInterval": "1m", "timeout": VARIES}
    if unit.build and unit.build.encrypted:
        keys = {"secretRef": {"name": context.decryption_secret}} if context.decryption_secret else {}
        built["decryption"] = {"provider": "sops", **keys}
    return Target({**unit.data, "spec": spec}, {"name": name, "namespace": context.flux_namespace}, built)
