"""`verify` beside kubectl, and the agent's memory over a soak.

All contexts lead to one real API server, which holds one cluster's 20 addons, each with a Deployment of
two pods. Neither tool knows that: each makes a connection and reads the lists for every context.
"""

from __future__ import annotations

import json
import shutil
import statistics
import sys
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks import workload
from benchmarks.measure import Goal, stackgen, timed
from tests.bed import crds, samples, waiting
from tests.bed.agent import Agent
from tests.bed.apiserver import ApiServer
from tests.bed.control_plane import ControlPlane
from tests.bed.gitserver import GitServer
from tests.bed.stage import Stage, access, write_kubeconfig

CONTEXTS = 200
SOAK_SECONDS = 60
PODS = 5000
KINDS = "kustomizations,helmreleases,gitrepositories,ocirepositories,deployments,statefulsets,daemonsets,pods"
CONTAINER = {
    "args": ["--log-format=json", "--metrics-address=:8080"],
    "env": [{"name": f"SETTING_{number}", "value": "some value"} for number in range(8)],
    "ports": [{"name": "http", "containerPort": 8080}],
    "readinessProbe": {"httpGet": {"path": "/readyz", "port": "http"}},
    "resources": {"requests": {"cpu": "10m", "memory": "32Mi"}},
}


def run(scratch: Path, clusters: int) -> Iterator[Goal]:
    names = [workload.cluster_name(number) for number in range(min(clusters, CONTEXTS))]
    fleet = scratch / "fleet"
    workload.write_fleet(fleet, len(names))
    stackgen(fleet, "render", "--cluster", names[0])
    first = fleet / "rendered" / names[0]
    for name in names[1:]:
        shutil.copytree(first, first.with_name(name))
    with ControlPlane(scratch / "server", crds.find()) as server:
        stage = Stage(server, first)
        stage.deploy()
        _run_pods(stage, 2)
        stage.patch("Kustomization", "stackgen", metadata={"labels": {"stackgen/cluster": None}})
        kubeconfig = write_kubeconfig(scratch / "kubeconfig", dict.fromkeys(names, access(server)))
        yield _speed(fleet, kubeconfig, names, server)
        with GitServer(scratch / "git") as git:
            options = (f"--kubeconfig={kubeconfig}", f"--push-url={git.create('reports')}", "--heartbeat=2s")
            yield from _soak(f"agent beside {len(names)} clusters", Agent(fleet, *options, interval="50ms"))
            _run_pods(stage, PODS // len(workload.ADDONS))
            own = Agent(scratch / "agent", *options, "--name=own", interval="50ms")
            yield from _soak(f"agent in a cluster with {PODS} pods", own)


def _run_pods(stage: Stage, replicas: int) -> None:
    """Give each addon a Deployment, so that every pod is one that the verdict reads."""
    for name in workload.ADDONS:
        data = samples.workload("Deployment", name, namespace=name, replicas=replicas)
        data["spec"]["template"]["spec"]["containers"][0] |= CONTAINER
        stage.install("HelmRelease", name, data)

    def available() -> int:
        return sum(each["status"].get("availableReplicas", 0) for each in stage.server.items("Deployment"))

    waiting.until(lambda: available() == replicas * len(workload.ADDONS), "the pods", timeout=1800)


def _speed(fleet: Path, kubeconfig: Path, names: list[str], server: ApiServer) -> Goal:
    def verify() -> None:
        report = json.loads(stackgen(fleet, "verify", "--kubeconfig", kubeconfig, "-o", "json"))
        ready = sum(
            addon["state"] == "ready" and bool(addon["disrupted"]) and not cluster["workloadsUnchecked"]
            for cluster in report["clusters"]
            for addon in cluster["addons"]
        )
        if ready != len(names) * len(workload.ADDONS):
            sys.exit(f"verify found only {ready} addons ready, with their workloads read")

    def kubectl(*options: str) -> None:
        server.kubectl(*options, "get", KINDS, "--all-namespaces", "-o", "json")

    kubectl()  # fills its discovery cache
    ours = statistics.median(timed(verify) for _ in range(3))
    theirs = sum(timed(partial(kubectl, f"--kubeconfig={kubeconfig}", f"--context={name}")) for name in names)
    alone = sum(timed(kubectl) for _ in names)
    detail = (
        f"{ours:.2f} s against {theirs:.1f} s; {alone / ours:.2f} if kubectl's kubeconfig has one context"
    )
    return Goal("verify, times faster than kubectl", theirs / ours, 5, True, detail)


def _soak(name: str, agent: Agent) -> Iterator[Goal]:
    """Checks follow each other at once, and every route is asked for twice a second."""
    samples = []
    with agent:
        if unchecked := agent.reaches("ready")["workloadsUnchecked"]:
            sys.exit(f"the agent reads no workloads: {unchecked}")
        end = time.monotonic() + SOAK_SECONDS
        while time.monotonic() < end:
            for path in ("/", "/status", "/metrics", "/healthz"):
                agent.client.get(path).raise_for_status()
            samples.append(_megabytes(agent.process.pid, "VmRSS"))
            time.sleep(0.5)
        peak = _megabytes(agent.process.pid, "VmHWM")
    third = len(samples) // 3
    middle, last = statistics.median(samples[third:-third]), statistics.median(samples[-third:])
    yield Goal(f"{name}, peak MB", peak, 120)
    yield Goal(f"{name}, growth", last / middle, 1.03, detail=f"{middle:.1f} MB, then {last:.1f} MB")


def _megabytes(pid: int, field: str) -> float:
    fields = dict(line.split(":", 1) for line in Path(f"/proc/{pid}/status").read_text().splitlines())
    return int(fields[field].split()[0]) / 1024
