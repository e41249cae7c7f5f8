"""A cold `render` beside Helm."""

from __future__ import annotations

import statistics
import sys
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks import umbrella, workload
from benchmarks.measure import Goal, peak_megabytes, stackgen, timed
from stackgen.yamlio.read import read_all
from tests.bed import tools


def run(scratch: Path, clusters: int) -> Iterator[Goal]:
    fleet, chart = scratch / "fleet", scratch / "umbrella"
    workload.write_fleet(fleet, clusters)
    umbrella.write_chart(chart, clusters)
    runs = [timed(partial(stackgen, fleet, "render", "--output", scratch / f"out-{n}")) for n in range(3)]
    ours = statistics.median(runs)
    helm = timed(partial(umbrella.render, tools.find("helm"), chart, scratch / "helm", clusters))
    for number in range(0, clusters, max(1, clusters // 47)):
        name = workload.cluster_name(number)
        mine = _values((scratch / "out-0" / name).glob("addons/*/release.yaml"))
        if len(mine) != len(workload.ADDONS) or mine != _values([scratch / "helm" / f"{name}.yaml"]):
            sys.exit(f"stackgen and Helm disagree on the values of {name}")
    yield Goal("render, times faster than Helm", helm / ours, 10, True, f"{ours:.2f} s against {helm:.1f} s")
    yield Goal("render, peak MB", peak_megabytes(fleet, "render", "--output", scratch / "out-memory"), 300)


def _values(files: Iterable[Path]) -> dict[str, Any]:
    objects = [data for file in files for data in read_all(file.read_text(), file.name)]
    return {o["metadata"]["name"]: o["spec"]["values"] for o in objects if o["kind"] == "HelmRelease"}
