"""The same workload in CUE, where each layer's values are defaults for the layer above."""

from __future__ import annotations

import json
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from benchmarks import workload
from benchmarks.workload import write
from tests.bed import tools

_OBJECTS = """\
import ("encoding/yaml", "list")

name: string
domain: string
region: string
let cluster = {"name": name, "domain": domain, "region": region}
text: yaml.MarshalStream(list.FlattenN([for key, addon in addons {[
    {apiVersion: "v1", kind: "Namespace", metadata: name: key},
    {
        apiVersion: "kustomize.toolkit.fluxcd.io/v1"
        kind: "Kustomization"
        metadata: {name: key, namespace: "flux-system"}
        spec: {
            sourceRef: {kind: "GitRepository", name: "fleet"}
            path: "./rendered/\\(cluster.name)/addons/\\(key)"
            prune: true
            wait: true
            interval: "10m"
        }
    },
    {
        apiVersion: "source.toolkit.fluxcd.io/v1"
        kind: "OCIRepository"
        metadata: {name: key, namespace: key}
        spec: {url: addon.url, ref: tag: addon.version, interval: "10m"}
    },
    {
        apiVersion: "helm.toolkit.fluxcd.io/v2"
        kind: "HelmRelease"
        metadata: {name: key, namespace: key}
        spec: {chartRef: {kind: "OCIRepository", name: key}, interval: "10m", values: addon.values}
    },
]}], 1))
"""
_OVERRIDDEN = ("replicaCount", "memory", "workers")


def program() -> Path:
    return tools.find("cue")


def _fields(data: dict[str, Any], defaults: tuple[str, ...] = ()) -> str:
    """Only what a higher layer overrides is a default, since disjunctions are slow."""

    def value(key: str, item: Any) -> str:
        if isinstance(item, dict):
            return f"{{\n{_fields(item, defaults)}}}"
        text = json.dumps(item).replace("<<", "\\(cluster.").replace(">>", ")")
        return f"*{text} | _" if key in defaults else text

    return "".join(
        f"{key if key.isidentifier() else json.dumps(key)}: {value(key, x)}\n" for key, x in data.items()
    )


def write_inputs(folder: Path, clusters: int) -> None:
    def file(path: str, text: str) -> None:
        write(folder / path, f"package fleet\n\n{text}")

    file(
        "platform.cue", _OBJECTS + _fields({"addons": workload.charts(lambda key: f"<<{key}>>")}, _OVERRIDDEN)
    )
    for name in workload.ENVIRONMENTS:
        file(f"{name}.cue", _fields({"addons": workload.as_settings(workload.group_values(name))}))
    for number in range(clusters):
        file(f"{workload.cluster_name(number)}.cue", _fields(workload.cluster_settings(number)))


def render(cue: Path, folder: Path, output: Path, clusters: int) -> None:
    """Once per cluster, two at a time."""
    output.mkdir()

    def one(number: int) -> None:
        name = workload.cluster_name(number)
        layers = ("platform.cue", f"{workload.environment_of(number)}.cue", f"{name}.cue")
        with (output / f"{name}.yaml").open("wb") as file:
            subprocess.run(
                [cue, "export", *layers, "-e", "text", "--out", "text"], cwd=folder, stdout=file, check=True
            )

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(one, range(clusters)))


def files_of(output: Path, cluster: str) -> list[Path]:
    return [output / f"{cluster}.yaml"]
