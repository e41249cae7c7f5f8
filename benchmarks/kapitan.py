"""The same workload as Kapitan classes and targets, with one Jinja2 template."""

from __future__ import annotations

import subprocess
from pathlib import Path

from benchmarks import workload
from benchmarks.environments import programs_of
from benchmarks.workload import write

VERSION = "0.36.3"

_TEMPLATE = """\
{% for name, addon in inventory.parameters.addons.items() %}
---
apiVersion: v1
kind: Namespace
metadata:
  name: {{ name }}
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: {{ name }}
  namespace: flux-system
spec:
  sourceRef: {kind: GitRepository, name: fleet}
  path: ./rendered/{{ inventory.parameters.name }}/addons/{{ name }}
  prune: true
  wait: true
  interval: 10m
---
apiVersion: source.toolkit.fluxcd.io/v1
kind: OCIRepository
metadata:
  name: {{ name }}
  namespace: {{ name }}
spec:
  url: {{ addon.url }}
  ref: {tag: "{{ addon.version }}"}
  interval: 10m
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  name: {{ name }}
  namespace: {{ name }}
spec:
  chartRef: {kind: OCIRepository, name: {{ name }}}
  interval: 10m
  values: {{ addon["values"] | tojson }}
{% endfor %}
"""


def program() -> Path:
    return programs_of("kapitan", VERSION) / "kapitan"


def write_inputs(folder: Path, clusters: int) -> None:
    step = {"input_type": "jinja2", "input_paths": ["templates/objects.yaml"], "output_path": "."}
    platform = {
        "addons": workload.charts(lambda key: f"${{{key}}}"),
        "kapitan": {"vars": {"target": "${name}"}, "compile": [step]},
    }
    write(folder / "templates/objects.yaml", _TEMPLATE)
    write(folder / "inventory/classes/platform.yml", {"parameters": platform})
    for name in workload.ENVIRONMENTS:
        settings = workload.as_settings(workload.group_values(name))
        write(folder / f"inventory/classes/{name}.yml", {"parameters": {"addons": settings}})
    for number in range(clusters):
        own = workload.cluster_settings(number)
        target = {"classes": ["platform", workload.environment_of(number)], "parameters": own}
        write(folder / f"inventory/targets/{own['name']}.yml", target)


def render(kapitan: Path, folder: Path, output: Path, clusters: int) -> None:
    """With its default inventory backend: reclass-rs is several times slower on this workload."""
    output.mkdir()
    options = ("--parallelism=2", f"--output-path={output}", "--quiet")
    subprocess.run([kapitan, "compile", *options], cwd=folder, check=True, capture_output=True)


def files_of(output: Path, cluster: str) -> list[Path]:
    return [output / "compiled" / cluster / "objects.yaml"]
