"""A cluster's output, cut into what each addon's content depends on."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from typing import NamedTuple

from stackgen.deep.content.kustomization import FIELDS
from stackgen.model.files import FileTree
from stackgen.model.flux_versions import FluxVersion
from stackgen.model.layout import RELEASE_FILE
from stackgen.model.mirrors import Mirrors
from stackgen.model.plan import ClusterPlan, Object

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


def addon_inputs(
    files: FileTree, kustomizations: Mapping[str, Object], cluster: ClusterPlan
) -> dict[str, AddonInput]:
    folders: dict[str, FileTree] = {}
    for path, content in files.items():
        folders.setdefault("/".join(path.split("/", 2)[:2]), {})[path] = content
    inputs = {}
    for name, kustomization in kustomizations.items():
        spec, folder = kustomization["spec"], f"addons/{name}"
        own = dict(folders.get(folder, {}))
        fields = {key: spec[key] for key in (*FIELDS, "postBuild") if spec.get(key)}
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
            spec=json.dumps(fields),
            kubernetes=cluster.cluster.kubernetes,
            flux=cluster.flux_version,
            mirrors=cluster.mirrors,
            on_hub=cluster.spoke is not None and "kubeConfig" not in spec,
        )
    return inputs
