"""`validate --deep` runs Helm once for each distinct configuration, and then not at all."""

from __future__ import annotations

import os
import shlex
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from unittest.mock import patch

from benchmarks.measure import Goal, stackgen, timed
from tests.bed import files, tools
from tests.bed.helm import HelmRepository
from tests.features.deep.charts import chart

CONFIGURATIONS = 30


def run(scratch: Path, clusters: int) -> Iterator[Goal]:
    log, wrapper = scratch / "runs", scratch / "bin/helm"
    real = shlex.quote(str(tools.find("helm")))
    script = f'#!/bin/sh\necho >> {shlex.quote(str(log))}\nexec {real} "$@"\n'
    files.write(scratch, {"bin/helm": script, "runs": "", "charts/index.yaml": ""})
    wrapper.chmod(0o755)
    environment = {"PATH": f"{wrapper.parent}{os.pathsep}{os.environ['PATH']}"}
    with HelmRepository(scratch / "charts") as repository:
        repository.publish(chart())
        files.write(scratch / "fleet", _fleet(repository.url, clusters))
        for name, wanted in (("first", min(CONFIGURATIONS, clusters)), ("second", 0)):
            log.write_text("")
            with patch.dict(os.environ, environment):
                seconds = timed(partial(stackgen, scratch / "fleet", "validate", "--deep", warm=True))
            runs = log.read_text().count("\n")
            yield Goal(f"Helm runs in the {name} validate --deep", runs, wanted, detail=f"{seconds:.2f} s")
            if wanted:
                yield Goal("configurations that Helm saw", runs, wanted, at_least=True)


def _fleet(url: str, clusters: int) -> files.Tree:
    addon = {
        "chart": {"url": url, "name": "app", "version": "1.0.0"},
        "values": {"replicaCount": "${{ vars.size }}"},
    }
    inventory = [
        {
            "kind": "Cluster",
            "name": f"c{n}",
            "kubernetes": "1.34",
            "stacks": ["base"],
            "vars": {"size": n % CONFIGURATIONS},
        }
        for n in range(clusters)
    ]
    return {
        "stackgen.yaml": {
            "apiVersion": "stackgen/v1",
            "repository": {"url": "https://git.example.com/fleet.git"},
            "flux": {"version": "2.9"},
        },
        "stacks/base/stack.yaml": {"addons": {"app": addon}},
        "inventory/clusters.yaml": inventory,
    }
