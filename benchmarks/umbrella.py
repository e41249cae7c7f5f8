"""The same workload as an umbrella chart, rendered by `helm template` once per cluster."""

from __future__ import annotations

import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks import workload
from benchmarks.workload import write
from tests.bed import tools

_TEMPLATE = """\
{{- range $name, $addon := .Values.addons }}
---
apiVersion: v1
kind: Namespace
metadata:
  name: {{ $name }}
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: {{ $name }}
  namespace: flux-system
spec:
  sourceRef: {kind: GitRepository, name: fleet}
  path: ./rendered/{{ $.Values.name }}/addons/{{ $name }}
  prune: true
  wait: true
  interval: 10m
---
apiVersion: source.toolkit.fluxcd.io/v1
kind: OCIRepository
metadata:
  name: {{ $name }}
  namespace: {{ $name }}
spec:
  url: {{ $addon.url }}
  ref: {tag: {{ $addon.version | quote }}}
  interval: 10m
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  name: {{ $name }}
  namespace: {{ $name }}
spec:
  chartRef: {kind: OCIRepository, name: {{ $name }}}
  interval: 10m
  values:
    {{- $values := toYaml $addon.values }}
    {{- if contains "{{" $values }}{{ $values = tpl $values $ }}{{ end }}
    {{- $values | nindent 4 }}
{{- end }}
"""


def program() -> Path:
    return tools.find("helm")


def write_inputs(folder: Path, clusters: int) -> None:
    addons = workload.charts(lambda key: f"{{{{ .Values.{key} }}}}")
    write(folder / "chart/Chart.yaml", {"apiVersion": "v2", "name": "platform", "version": "1.0.0"})
    write(folder / "chart/values.yaml", {"addons": addons})
    write(folder / "chart/templates/addons.yaml", _TEMPLATE)
    for name in workload.ENVIRONMENTS:
        write(folder / f"groups/{name}.yaml", {"addons": workload.as_settings(workload.group_values(name))})
    for number in range(clusters):
        write(folder / f"clusters/{workload.cluster_name(number)}.yaml", workload.cluster_settings(number))


def render(helm: Path, folder: Path, output: Path, clusters: int) -> None:
    """Two at a time."""
    output.mkdir(parents=True)

    def one(number: int) -> None:
        name = workload.cluster_name(number)
        layers = ("-f", f"groups/{workload.environment_of(number)}.yaml", "-f", f"clusters/{name}.yaml")
        with (output / f"{name}.yaml").open("wb") as file:
            subprocess.run([helm, "template", name, "chart", *layers], cwd=folder, stdout=file, check=True)

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(one, range(clusters)))


def files_of(output: Path, cluster: str) -> list[Path]:
    return [output / f"{cluster}.yaml"]
