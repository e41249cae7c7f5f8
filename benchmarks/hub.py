"""What each spoke costs a hub's Flux, for sizing its shards. It needs FLUX_BIN, and has no goal.

The spokes have 20 charts of one ConfigMap each, and are all one API server, where each has a namespace.
"""

from __future__ import annotations

import os
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks import workload
from benchmarks.measure import Goal, megabytes
from tests.bed import crds, git, samples
from tests.bed.apiserver import ApiServer
from tests.bed.controllers import Controllers
from tests.bed.fleet import Fleet
from tests.bed.gitserver import GitServer
from tests.bed.registry import Registry

SPOKES = 20
INTERVAL = 600  # seconds, in which Flux reconciles each object once


def run(scratch: Path, _clusters: int) -> Iterator[Goal]:
    binaries = Path(os.environ.get("FLUX_BIN") or sys.exit("set FLUX_BIN, as for `make e2e`"))
    with (
        GitServer(scratch / "git") as origin,
        Registry(scratch / "registry") as registry,
        ApiServer(scratch / "hub", crds.find(), "hub") as hub,
        ApiServer(scratch / "spoke", name="spoke") as spoke,
        Controllers(binaries, hub, scratch / "flux") as flux,
    ):
        pids = [daemon.pid for daemon in flux.daemons.values()]
        empty = sum(map(megabytes, pids))
        fleet = _fleet(git.Checkout.init(scratch / "fleet", origin.create("fleet")), registry, hub)
        hub.apply(
            samples.namespace("flux-system"),
            samples.namespace("spokes"),
            spoke.kubeconfig_secret("spoke", "spokes"),
        )
        fleet.ship()
        hub.kubectl("apply", "-f", fleet.checkout.folder / "rendered/hub/sync.yaml")
        _wait(hub)
        installing = _seconds(pids)
        time.sleep(INTERVAL)
        idle, memory = _seconds(pids) - installing, sum(map(megabytes, pids))
        print(
            f"each of {SPOKES} spokes: {installing / SPOKES:.1f} s of processor time to install, "
            f"{1000 * idle / INTERVAL / SPOKES:.1f} millicores at rest, and "
            f"{(memory - empty) / SPOKES:.1f} MB above the {empty:.0f} MB of the three controllers"
        )
    yield from ()


def _fleet(checkout: git.Checkout, registry: Registry, hub: ApiServer) -> Fleet:
    fleet, chart = (
        Fleet(checkout),
        {"url": registry.push_chart("charts", samples.chart()), "version": "1.0.0"},
    )
    fleet.settings["repository"]["branchPerCluster"] = True
    fleet.settings["defaults"] = {"source": {"spec": {"insecure": True}}}
    fleet.addons = {name: {"namespace": "${{ cluster.name }}", "chart": chart} for name in workload.ADDONS}
    spoke = {"hub": "hub", "kubeconfig": {"namespace": "spokes", "name": "spoke"}, "stacks": ["platform"]}
    fleet.clusters = {
        "hub": {"context": hub.name},
        **{workload.cluster_name(n): spoke for n in range(SPOKES)},
    }
    return fleet


def _wait(hub: ApiServer) -> None:
    """Waits until every addon's Kustomization is ready, and so its release."""
    deadline = time.monotonic() + 1800
    while time.monotonic() < deadline:
        addons = (
            x for x in hub.items("Kustomization", "spokes") if "stackgen/addon" in x["metadata"]["labels"]
        )
        conditions = (each for x in addons for each in x.get("status", {}).get("conditions", ()))
        if sum((x["type"], x["status"]) == ("Ready", "True") for x in conditions) == SPOKES * len(
            workload.ADDONS
        ):
            return
        time.sleep(5)
    sys.exit("the spokes did not become ready")


def _seconds(pids: list[int]) -> float:
    fields = (Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split() for pid in pids)
    return sum(int(x[11]) + int(x[12]) for x in fields) / os.sysconf("SC_CLK_TCK")
