"""A cluster's output, cut into what each addon's content depends on."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from stackgen.base.tree import dig
from stackgen.deep.content.contents import maps
from stackgen.deep.content.kustomization import FIELDS
from stackgen.model.files import FileTree
from stackgen.model.flux_versions import FluxVersion
from stackgen.model.layout import DIGEST, RELEASE_FILE
from stackgen.model.mirrors import Mirrors
from stackgen.model.plan import ClusterPlan, Identity, Object

OUTPUT = "./stackgen-output/"
"""A placeholder for the cluster's folder, whose real name would make every cluster's input differ."""


class AddonInput(NamedTuple):
    """Everything that an addon's content depends on.

    Clusters on which it is equal get equal content, given the same CRDs.
    """

    name: str
    files: tuple[tuple[str, bytes], ...]  # its own and its chart's, by path in the cluster's folder
    spec: str  # the fields of its Kustomization that change content, as JSON
    kubernetes: str | None
    flux: FluxVersion
    mirrors: Mirrors
    on_hub: bool = False  # it is a spoke's, and its Kustomization applies to the hub
    has_flux: bool = True  # false on a spoke
    reads: tuple[AddonInput, ...] = ()  # the addons whose manifests hold its variables or values
    upgrade: bool = False  # its releases are installed already
    fresh: tuple[str, ...] = ()  # but for these HelmReleases, as `namespace/name`
    again: bool = False  # for a second build, which shows what its charts make up


def addon_inputs(
    files: FileTree,
    kustomizations: Mapping[str, Object],
    cluster: ClusterPlan,
    manifests: Callable[[str], Iterable[Identity]],
) -> dict[str, AddonInput]:
    """Returns the input of each addon. `manifests` names the objects in an addon's manifests."""
    folders: dict[str, FileTree] = {}
    for path, content in files.items():
        folders.setdefault("/".join(path.split("/", 2)[:2]), {})[path] = content
    inputs = {}
    for name, kustomization in kustomizations.items():
        spec, folder = kustomization["spec"], f"addons/{name}"
        own, fields = dict(folders.get(folder, {})), _fields(kustomization)
        if not spec["path"].endswith(f"/{folder}"):
            own, fields = {}, {"path": spec["path"]}
        elif (release := own.get(f"{folder}/{RELEASE_FILE}")) is not None:
            prefix = spec["path"].removesuffix(folder).encode()
            inner = re.escape(prefix) + rb"(charts/[\w.-]+|addons/[\w.-]+/manifests-\w+)"
            for found in re.finditer(inner, release) if prefix in release else ():
                release = own[f"{folder}/{RELEASE_FILE}"] = release.replace(
                    found[0], OUTPUT.encode() + found[1]
                )
                own |= folders.get(found[1].decode(), {})
        inputs[name] = AddonInput(
            name=name,
            files=tuple(sorted(own.items())),
            spec=json.dumps(fields, sort_keys=True),
            kubernetes=cluster.cluster.kubernetes,
            flux=cluster.flux_version,
            mirrors=cluster.mirrors,
            on_hub=cluster.spoke is not None and "kubeConfig" not in spec,
            has_flux=cluster.spoke is None,
        )
    return {name: _with_holders(each, inputs, manifests) for name, each in inputs.items()}


def _fields(kustomization: Object) -> Object:
    spec = kustomization["spec"]
    fields = {key: spec[key] for key in (*FIELDS, "postBuild", "force") if spec.get(key)}
    if maps(dig(spec, "postBuild", "substituteFrom")):
        fields["namespace"] = kustomization["metadata"].get("namespace")
    common = {
        part: kept
        for part in ("labels", "annotations")
        if isinstance(given := dig(spec, "commonMetadata", part), dict)
        and (kept := {key: value for key, value in given.items() if key != DIGEST})
    }
    return fields | ({"commonMetadata": common} if common else {})


def _with_holders(
    given: AddonInput, inputs: Mapping[str, AddonInput], manifests: Callable[[str], Iterable[Identity]]
) -> AddonInput:
    """Adds the other addons that hold a ConfigMap or Secret whose name stands where this one may read it."""
    texts = (given.spec.encode(), *(text for path, text in given.files if path.startswith("addons/")))
    reading = b"\n".join(text for text in texts if b"valuesFrom" in text or b"substituteFrom" in text)
    names = {each.decode() for each in re.findall(rb"""\bname"?: *["']?([\w.-]+)""", reading)}
    holders = (
        each
        for name, each in (inputs.items() if names else ())
        if name != given.name
        and any(x.kind in ("ConfigMap", "Secret") and x.name in names for x in manifests(name))
    )
    return given._replace(reads=tuple(holders))
