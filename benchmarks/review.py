"""`plan` for a fleet-wide bump, and `explain`, beside a cold `render`."""

from __future__ import annotations

import statistics
import subprocess
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks import workload
from benchmarks.measure import Goal, stackgen, timed


def run(scratch: Path, clusters: int) -> Iterator[Goal]:
    fleet = scratch / "fleet"
    workload.write_fleet(fleet, clusters)
    subprocess.run(["git", "init", "--quiet", fleet], check=True)
    subprocess.run(["git", "-C", fleet, "config", "gc.auto", "0"], check=True)
    stackgen(fleet, "render", "--commit")
    stack = fleet / "stacks/platform/stack.yaml"
    stack.write_text(stack.read_text().replace('version: "1.0.0"', 'version: "1.1.0"', 1))
    question = ("explain", workload.cluster_name(clusters // 2), workload.ADDONS[0], "values.ingress.host")
    rounds = [
        [
            timed(partial(stackgen, fleet, *each))
            for each in (("render", "--output", scratch / str(n)), ("plan",), question)
        ]
        for n in range(3)
    ]
    render, plan, explain = map(statistics.median, zip(*rounds, strict=True))
    yield Goal("plan, in renders", plan / render, 2, detail=f"{plan:.2f} s against {render:.2f} s")
    yield Goal("plan, lines", stackgen(fleet, "plan").count("\n"), 39)
    yield Goal("explain, in renders", explain / render, 0.33, detail=f"{explain:.2f} s")
