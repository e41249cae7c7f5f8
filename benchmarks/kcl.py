"""The same workload in KCL, run through its Python library in two processes, 50 clusters to a program."""

from __future__ import annotations

import json
import re
import subprocess
from pathlib import Path
from typing import Any

from benchmarks import workload
from benchmarks.environments import programs_of
from benchmarks.workload import write

VERSION = "0.13.2"

_OBJECTS = """\
import yaml

_objects = lambda cluster: str, name: str, addon: any -> [any] {
    [
        {apiVersion = "v1", kind = "Namespace", metadata.name = name}
        {
            apiVersion = "kustomize.toolkit.fluxcd.io/v1"
            kind = "Kustomization"
            metadata = {"name" = name, namespace = "flux-system"}
            spec = {
                sourceRef = {kind = "GitRepository", "name" = "fleet"}
                path = "./rendered/${cluster}/addons/${name}"
                prune = True
                wait = True
                interval = "10m"
            }
        }
        {
            apiVersion = "source.toolkit.fluxcd.io/v1"
            kind = "OCIRepository"
            metadata = {"name" = name, namespace = name}
            spec = {url = addon.url, ref.tag = addon.version, interval = "10m"}
        }
        {
            apiVersion = "helm.toolkit.fluxcd.io/v2"
            kind = "HelmRelease"
            metadata = {"name" = name, namespace = name}
            spec = {
                chartRef = {kind = "OCIRepository", "name" = name}
                interval = "10m"
                values = addon.values
            }
        }
    ]
}

_render = lambda cluster: any, group: any -> str {
    addons = _stack(cluster) | group | cluster.addons
    yaml.encode_all([each for name, addon in addons for each in _objects(cluster.name, name, addon)])
}
"""
_DRIVER = """\
import json, multiprocessing, pathlib, sys

def render(files):
    from kcl_lib import api

    done = api.API().exec_program(api.ExecProgramArgs(k_filename_list=["platform.k", *map(str, files)]))
    if done.err_message:
        raise RuntimeError(done.err_message)
    for name, text in json.loads(done.json_result).items():
        pathlib.Path(sys.argv[1], name.replace("_", "-") + ".yaml").write_text(text)

clusters = sorted(pathlib.Path("clusters").iterdir())
with multiprocessing.get_context("fork").Pool(2) as pool:
    pool.map(render, [clusters[start : start + 50] for start in range(0, len(clusters), 50)])
"""


def program() -> Path:
    return programs_of("kcl-lib", VERSION) / "python"


def _config(data: Any) -> str:
    """Writes data so that its maps merge with those of a lower layer, and its other values replace them."""
    if not isinstance(data, dict):
        return repr(data) if isinstance(data, bool) else json.dumps(data)
    entries = (f'"{key}"{":" if isinstance(x, dict) else " ="} {_config(x)}' for key, x in data.items())
    return "{" + ", ".join(entries) + "}"


def write_inputs(folder: Path, clusters: int) -> None:
    stack = re.sub(r"<<(\w+)>>", r"${cluster.\1}", _config(workload.charts(lambda key: f"<<{key}>>")))
    parts = [_OBJECTS, f"_stack = lambda cluster: any -> any {{\n    {stack}\n}}"]
    for name in workload.ENVIRONMENTS:
        parts.append(f"_{name} = {_config(workload.as_settings(workload.group_values(name)))}")
    write(folder / "platform.k", "\n".join([*parts, ""]))
    write(folder / "driver.py", _DRIVER)
    for number in range(clusters):
        name, own = workload.cluster_name(number), _config(workload.cluster_settings(number))
        line = f"{name.replace('-', '_')} = _render({own}, _{workload.environment_of(number)})\n"
        write(folder / f"clusters/{name}.k", line)


def render(python: Path, folder: Path, output: Path, clusters: int) -> None:
    output.mkdir()
    subprocess.run([python, "driver.py", output], cwd=folder, check=True)


def files_of(output: Path, cluster: str) -> list[Path]:
    return [output / f"{cluster}.yaml"]
