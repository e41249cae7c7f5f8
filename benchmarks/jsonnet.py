"""The same workload in Jsonnet, run by jrsonnet in two processes, with a file for each addon."""

from __future__ import annotations

import json
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks import workload
from benchmarks.environments import programs_of
from benchmarks.workload import write

VERSION = "0.5.6"

_FILES = """\
function(cluster, addons, text)
  local object(group, kind, name, namespace, spec) =
    {apiVersion: group, kind: kind, metadata: {name: name, namespace: namespace}, spec: spec};
  local release(name, addon) = text([
    object('source.toolkit.fluxcd.io/v1', 'HelmRepository', name, name, {interval: '1h', url: addon.url}),
    object('helm.toolkit.fluxcd.io/v2', 'HelmRelease', name, name, {
      interval: '30m',
      chart: {spec: {chart: name, version: addon.version, sourceRef: {kind: 'HelmRepository', name: name}}},
      values: addon.values,
    }),
  ]);
  local names = std.objectFields(addons);
  local applier(name) = object('kustomize.toolkit.fluxcd.io/v1', 'Kustomization', name, 'flux-system', {
    interval: '10m',
    prune: true,
    wait: true,
    path: './rendered/' + cluster + '/addons/' + name,
    sourceRef: {kind: 'GitRepository', name: 'fleet'},
    dependsOn: if name == names[0] then [] else [{name: names[0]}],
  });
  {[cluster + '/addons/' + name + '/release.yaml']: release(name, addons[name]) for name in names}
  + {[cluster + '/root/addons.yaml']: text(std.map(applier, names))}
"""
_RENDER = """\
local groups = {%(groups)s};
local text(objects) = std.join('---\\n', [%(write)s + '\\n' for object in objects]);
function(cluster)
  local stack = (import 'stack.libsonnet')(cluster), group = groups[cluster.env];
  (import 'files.libsonnet')(cluster.name, %(merge)s, text)
"""
_DRIVER = """\
import json, multiprocessing, pathlib, sys
import rjsonnet

def render(files):
    imports = ", ".join(f"import '{file}'" for file in files)
    program = f"std.map(import 'render.libsonnet', [{imports}])"
    for cluster in json.loads(rjsonnet.evaluate_snippet("batch", program, jpathdir=".")):
        for name, text in cluster.items():
            file = pathlib.Path(sys.argv[1], name)
            file.parent.mkdir(parents=True)
            file.write_text(text)

clusters = sorted(pathlib.Path("clusters").iterdir())
with multiprocessing.get_context("fork").Pool(2) as pool:
    pool.map(render, [clusters[start : start + 50] for start in range(0, len(clusters), 50)])
"""


@dataclass(frozen=True)
class Jsonnet:
    """Plain Jsonnet merges JSON layers and writes YAML. A `tuned` one inherits with `+:`, and writes JSON."""

    tuned: bool

    def program(self) -> Path:
        return programs_of("rjsonnet", VERSION) / "python"

    def write_inputs(self, folder: Path, clusters: int) -> None:
        stack = json.dumps(workload.charts(lambda key: f"<<{key}>>"))
        stack = re.sub(r"<<(\w+)>>", r'" + cluster.\1 + "', stack)
        plain = {
            "write": "std.manifestYamlDoc(object, quote_keys=false)",
            "merge": "std.mergePatch(std.mergePatch(stack, group), cluster.addons)",
        }
        tuned = {"write": "std.manifestJsonEx(object, '  ')", "merge": "stack + group + cluster.addons"}
        groups = ", ".join(f"{name}: import '{name}.libsonnet'" for name in workload.ENVIRONMENTS)
        write(folder / "render.libsonnet", _RENDER % {"groups": groups, **(tuned if self.tuned else plain)})
        write(folder / "stack.libsonnet", f"function(cluster) {stack}")
        write(folder / "files.libsonnet", _FILES)
        write(folder / "driver.py", _DRIVER)
        for name in workload.ENVIRONMENTS:
            write(
                folder / f"{name}.libsonnet", self._layer(workload.as_settings(workload.group_values(name)))
            )
        for number in range(clusters):
            own = {**workload.cluster_settings(number), "env": workload.environment_of(number)}
            write(folder / f"clusters/{own['name']}.libsonnet", self._layer(own))

    def _layer(self, data: dict[str, Any]) -> str:
        return json.dumps(data).replace('": {', '"+: {' if self.tuned else '": {')

    def render(self, python: Path, folder: Path, output: Path, clusters: int) -> None:
        subprocess.run([python, "driver.py", output], cwd=folder, check=True)

    def files_of(self, output: Path, cluster: str) -> list[Path]:
        return [*(output / cluster).glob("addons/*/release.yaml")]
