"""A cold `render` beside other tools, which must come to the same values."""

from __future__ import annotations

import statistics
import sys
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks import cue, kapitan, kcl, umbrella, workload
from benchmarks.jsonnet import Jsonnet
from benchmarks.measure import Goal, peak_megabytes, stackgen, timed
from stackgen.yamlio.read import read_all

_PEERS: dict[str, Any] = {
    "Helm": umbrella,
    "Kapitan": kapitan,
    "CUE": cue,
    "KCL": kcl,
    "jrsonnet": Jsonnet(tuned=False),
    "jrsonnet-tuned": Jsonnet(tuned=True),
}


def run(scratch: Path, clusters: int) -> Iterator[Goal]:
    fleet = scratch / "fleet"
    workload.write_fleet(fleet, clusters)
    runs, peers = [], {}
    for name, peer in _PEERS.items():
        inputs, output, ours = scratch / name, scratch / f"{name}-output", scratch / f"beside-{name}"
        runs.append(timed(partial(stackgen, fleet, "render", "--output", ours)))
        peer.write_inputs(inputs, clusters)
        peers[name] = timed(partial(peer.render, peer.program(), inputs, output, clusters))
        for cluster in map(workload.cluster_name, range(0, clusters, max(1, clusters // 47))):
            mine = _values((ours / cluster).glob("addons/*/release.yaml"))
            if len(mine) != len(workload.ADDONS) or mine != _values(peer.files_of(output, cluster)):
                sys.exit(f"stackgen and {name} disagree on the values of {cluster}")
    cold = statistics.median(runs)
    times = f"{cold:.2f} s against {', '.join(f'{name} {seconds:.1f} s' for name, seconds in peers.items())}"
    yield Goal("render, times faster than jrsonnet", peers["jrsonnet"] / cold, 5, True, times)
    quicker = min(peers["Kapitan"], peers["CUE"])
    yield Goal("render, times faster than Kapitan and CUE", quicker / cold, 10, True)
    yield Goal("render, times faster than Helm", peers["Helm"] / cold, 20, True)
    yield Goal("render, peak MB", peak_megabytes(fleet, "render", "--output", scratch / "memory"), 300)


def _values(files: Iterable[Path]) -> dict[str, Any]:
    objects = [data for file in files for data in read_all(file.read_text(), file.name)]
    return {o["metadata"]["name"]: o["spec"]["values"] for o in objects if o["kind"] == "HelmRelease"}
