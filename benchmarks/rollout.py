"""One `rollout step` from reports, beside a cold `render`."""

from __future__ import annotations

import json
import statistics
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks import workload
from benchmarks.measure import Goal, stackgen, timed
from stackgen.model.inputs.signals import stamp
from stackgen.model.report import now


def run(scratch: Path, clusters: int) -> Iterator[Goal]:
    """Each timed step passes a quarter of the fleet, and moves and renders the next quarter."""
    fleet, reports = scratch / "fleet", scratch / "report.json"
    workload.write_fleet(fleet, clusters)
    with (fleet / "stackgen.yaml").open("a") as file:
        file.write("rollout:\n  waves: [{name: all, maxConcurrency: 25%}]\n")
    for group in fleet.glob("inventory/groups/*"):
        group.write_text(group.read_text().replace("- platform", "platform: {channel: stable}"))
    stack = fleet / "stacks/platform/stack.yaml"
    for version in ("1.0.0", "1.1.0"):
        stack.write_text(stack.read_text().replace('version: "1.0.0"', f'version: "{version}"', 1))
        stackgen(fleet, "release", "platform", version)
        stackgen(fleet, "promote", "platform", version, "--channel", "stable")
    stackgen(fleet, "render")
    steps, renders = [], []
    for number in range(4):
        write_report(reports, [*ready_clusters(fleet / "rendered").values()])
        steps.append(timed(partial(stackgen, fleet, "rollout", "step", "--reports", reports)))
        renders.append(timed(partial(stackgen, fleet, "render", "--output", scratch / str(number))))
    (status,) = json.loads(stackgen(fleet, "rollout", "status", "-o", "json"))["rollouts"]
    if {cluster["release"] for cluster in status["waves"][0]["clusters"]} != {"1.1.0"}:
        raise SystemExit("the steps did not move the fleet")
    step, render = statistics.median(steps[1:]), statistics.median(renders[1:])
    yield Goal("rollout step, in renders", step / render, 1, detail=f"{step:.2f} s against {render:.2f} s")


def ready_clusters(output: Path) -> dict[str, dict[str, Any]]:
    """Returns, by name, what a Report says of each cluster that is ready on this output."""
    time, clusters = stamp(now()), {}
    for state in output.glob("*/.stackgen.json"):
        addons = json.loads(state.read_text())["addons"].items()
        ready = [
            {"name": name, "state": "ready", "digest": x["digest"], "checked": time} for name, x in addons
        ]
        clusters[state.parent.name] = {"name": state.parent.name, "state": "ready", "addons": ready}
    return clusters


def write_report(file: Path, clusters: list[dict[str, Any]]) -> None:
    file.write_text(
        json.dumps(
            {"apiVersion": "stackgen/v1", "kind": "Report", "time": stamp(now()), "clusters": clusters}
        )
    )
