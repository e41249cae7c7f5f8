"""`--deep` runs Helm once for each distinct input that a command needs, and `--sample` bounds that."""

from __future__ import annotations

import json
import os
import shlex
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

from benchmarks.measure import Goal, stackgen
from tests.bed import files, tools
from tests.bed.helm import HelmRepository
from tests.features.deep.charts import chart, crd
from tests.project import git

CONFIGURATIONS = 30
SAMPLE = 10
OTHERS = ("crds", "base", "bystander")  # each alike on all clusters
ASKING = """\
{{ if .Capabilities.APIVersions.Has "example.com/v1" }}
apiVersion: example.com/v1
kind: Widget
metadata: {name: one}
{{ end }}
"""


class _Run(NamedTuple):
    releases: list[str]  # one for each run of Helm
    printed: str
    detail: str


@dataclass(frozen=True)
class _Bench:
    scratch: Path
    url: str
    clusters: int

    def bumped(self, name: str, configurations: int) -> Path:
        """Writes a fleet whose output is committed, and whose addon `app` has since got a new version."""
        files.write(folder := self.scratch / name, self._fleet("1.0.0", configurations))
        stackgen(folder, "render")
        for command in (("init",), ("add", "--all"), ("commit", "--quiet", "--message", "Render")):
            git(folder, *command)
        files.write(folder, self._fleet("1.1.0", configurations))
        return folder

    def run(self, folder: Path, *arguments: str, warm: bool = False) -> _Run:
        (log := self.scratch / "runs").write_text("")
        start = time.perf_counter()
        with patch.dict(os.environ, PATH=f"{self.scratch / 'bin'}{os.pathsep}{os.environ['PATH']}"):
            printed = stackgen(folder, *arguments, warm=warm)
        releases = [line.split()[-2] for line in log.read_text().splitlines()]
        return _Run(releases, printed, f"{time.perf_counter() - start:.1f} s")

    def _fleet(self, version: str, configurations: int) -> files.Tree:
        def addon(name: str, chart: str, version: str = "1.0.0") -> dict[str, object]:
            return {"namespace": name, "chart": {"url": self.url, "name": chart, "version": version}}

        values = {"replicaCount": "${{ vars.size }}", "label": "${{ vars.label }}"}
        addons = {
            "crds": addon("crds", "crds"),
            "base": addon("base", "plain"),
            "bystander": addon("bystander", "plain") | {"dependsOn": ["app"]},
            "app": addon("app", "app", version) | {"dependsOn": ["crds"], "values": values},
        }
        is_odd = configurations == self.clusters
        inventory = [
            {
                "kind": "Cluster",
                "name": f"c{n}",
                "kubernetes": "1.34",
                "stacks": ["base"],
                "vars": {"size": n % configurations, "label": "odd" if is_odd and n == self.odd else "app"},
            }
            for n in range(self.clusters)
        ]
        return {
            "stackgen.yaml": {
                "apiVersion": "stackgen/v1",
                "repository": {"url": "https://git.example.com/fleet.git"},
                "flux": {"version": "2.9"},
            },
            "stacks/base/stack.yaml": {"addons": addons},
            "inventory/clusters.yaml": inventory,
        }

    @property
    def odd(self) -> int:
        return self.clusters * 3 // 4


def run(scratch: Path, clusters: int) -> Iterator[Goal]:
    log, real = (shlex.quote(str(path)) for path in (scratch / "runs", tools.find("helm")))
    script = f'#!/bin/sh\necho "$@" >> {log}\nexec {real} "$@"\n'
    files.write(scratch, {"bin/helm": script, "charts/index.yaml": ""})
    (scratch / "bin/helm").chmod(0o755)
    with HelmRepository(scratch / "charts") as repository:
        repository.publish(chart(name="plain"))
        repository.publish(chart({"crds/crd.yaml": crd()}, name="crds"))
        for version in ("1.0.0", "1.1.0"):
            repository.publish(chart({"templates/widget.yaml": ASKING}, version=version))
        bench = _Bench(scratch, repository.url, clusters)
        yield from _distinct(bench)
        yield from _sampled(bench)


def _exactly(name: str, measured: int, wanted: int, detail: str = "") -> Iterator[Goal]:
    yield Goal(name, measured, wanted, detail=detail)
    yield Goal(f"{name}, at least", measured, wanted, at_least=True)


def _distinct(bench: _Bench) -> Iterator[Goal]:
    distinct = min(CONFIGURATIONS, bench.clusters)
    folder = bench.bumped("alike", distinct)
    releases, _, detail = bench.run(folder, "plan", "--deep")
    yield from _exactly("Helm runs for the bumped addon", releases.count("app"), 2 * distinct, detail)
    yield from _exactly("Helm runs for its dependency", releases.count("crds"), 1)
    yield Goal("Helm runs for other addons", sum(x not in ("app", "crds") for x in releases), 0)
    releases, _, detail = bench.run(folder, "validate", "--deep", warm=True)
    yield from _exactly("Helm runs in validate --deep", len(releases), distinct + len(OTHERS), detail)
    releases, _, detail = bench.run(folder, "validate", "--deep", warm=True)
    yield Goal("Helm runs in a second validate --deep", len(releases), 0, detail=detail)


def _sampled(bench: _Bench) -> Iterator[Goal]:
    folder = bench.bumped("different", bench.clusters)
    releases, printed, detail = bench.run(folder, "plan", f"--sample={SAMPLE}", "-o", "json")
    yield Goal("Helm runs in plan --sample", len(releases), 2 * SAMPLE + 1, detail=detail)
    left = [
        x for each in json.loads(printed)["inside"] if each["kind"] == "unchecked" for x in each["clusters"]
    ]
    yield from _exactly("clusters named as left out", len(left), max(bench.clusters - SAMPLE, 0))
    yield Goal("odd clusters left out", left.count(f"c{bench.odd}"), 0)
    releases, _, detail = bench.run(folder, "validate", f"--sample={SAMPLE}")
    yield Goal("Helm runs in validate --sample", len(releases), SAMPLE + len(OTHERS), detail=detail)
