"""Rehearsing a change to one addon of the catalogue takes at most half as long as installing all of it.

It needs `stackgen tools install rehearse`, and the catalogue's real charts. Without a network, set
BENCH_CATALOGUE to a copy of the catalogue that names mirrors of them.
"""

from __future__ import annotations

import json
import os
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.measure import STACKGEN, Goal, megabytes, stackgen
from stackgen.adapters.tools.find import tools_folder
from tests.bed import files
from tests.project import REPO, git

CLUSTER = "staging"
# Every addon of that cluster whose chart has a Deployment.
ADDONS = (
    "cert-manager",
    "cilium",
    "coredns",
    "envoy-gateway",
    "headlamp",
    "metallb",
    "metrics-server",
    "monitoring",
)
RESTART = {
    "target": {"kind": "Deployment"},
    "patch": "{apiVersion: v1, kind: Any, metadata: {name: any}, spec: {template: {spec: {hostname: new}}}}",
}


def run(scratch: Path, _clusters: int) -> Iterator[Goal]:
    os.environ["STACKGEN_TOOLS"] = str(tools_folder())  # since the runs have a cache of their own
    source, fleet = Path(os.environ.get("BENCH_CATALOGUE") or REPO), scratch / "fleet"
    for folder in ("stacks", "inventory"):
        shutil.copytree(source / folder, fleet / folder)
    shutil.copy(source / "stackgen.yaml", fleet)
    stackgen(fleet, "render")
    for command in (("init",), ("add", "--all"), ("commit", "--quiet", "--message", "Render")):
        git(fleet, *command)
    stackgen(fleet, "build", CLUSTER, warm=True)
    whole, memory = _rehearse(fleet, "--install")
    yield Goal("MB to install the whole catalogue", memory, 2500, detail=f"{whole:.0f} s")
    times, peaks = {}, []
    for addon in ADDONS:
        group = {"kind": "Group", "name": "change", "selector": f"env={CLUSTER}"}
        files.write(fleet, {"inventory/change.yaml": group | {"addons": {addon: {"patches": [RESTART]}}}})
        stackgen(fleet, "build", CLUSTER, addon, warm=True)
        times[addon], memory = _rehearse(fleet)
        peaks.append(memory)
    again, _ = _rehearse(fleet, "--install")  # the quicker one counts, in case the machine has calmed down
    ratios = {addon: seconds / min(whole, again) for addon, seconds in times.items()}
    detail = ", ".join(f"{addon} {ratio:.2f}" for addon, ratio in ratios.items())
    detail += f"; installations of {whole:.0f} s and {again:.0f} s"
    yield Goal(
        "a change to one addon, in installations (median)",
        statistics.median(ratios.values()),
        0.5,
        detail=detail,
    )
    yield Goal("MB to rehearse a change to one addon (most)", max(peaks), 2500)


def _rehearse(fleet: Path, *options: str) -> tuple[float, float]:
    """Returns the seconds and the peak megabytes of a rehearsal that must pass, its servers included."""
    command = [*STACKGEN, "-C", fleet, "rehearse", "--cluster", CLUSTER, "-o", "json", *options]
    env, start, peak = {**os.environ, "STACKGEN_CACHE": f"{fleet}-cache"}, time.perf_counter(), 0.0
    with (fleet.parent / "result").open("w+") as printed:
        with subprocess.Popen(command, stdout=printed, stderr=subprocess.DEVNULL, env=env) as process:
            while process.poll() is None:
                peak = max(peak, megabytes(process.pid))
                time.sleep(0.5)
        printed.seek(0)
        text = printed.read()
    if process.returncode or any(x["findings"] or x["unrehearsed"] for x in json.loads(text)["rehearsals"]):
        sys.exit(f"the rehearsal exited {process.returncode}:\n{text}")
    return time.perf_counter() - start, peak
