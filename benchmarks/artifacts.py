"""What a cluster's poll and fetch cost with `repository.oci`, in a fleet and in a tenth of it."""

from __future__ import annotations

import statistics
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import httpx

from benchmarks import workload
from benchmarks.measure import Goal, stackgen, timed
from benchmarks.pushed import git, start_fleet
from stackgen.model.artifact import MANIFEST
from tests.bed.registry import Registry

SAMPLED = 10


def run(scratch: Path, clusters: int) -> Iterator[Goal]:
    costs = []
    for size in (clusters // 10, clusters):
        (folder := scratch / str(size)).mkdir()
        with Registry(folder) as registry:
            settings = f"oci: {{url: 'oci://{registry.address}/fleet', insecure: true}}"
            start_fleet(fleet := folder / "fleet", folder / "origin.git", size, settings)
            first, idle = (timed(partial(stackgen, fleet, "render", "--push")) for _ in range(2))
            sent = [_sent(registry.address, workload.cluster_name(number)) for number in range(SAMPLED)]
            costs.append([statistics.mean(each) for each in zip(*sent, strict=True)])
            stored = _stored(fleet, folder / "data")
            stack = fleet / "stacks/platform/stack.yaml"
            stack.write_text(stack.read_text().replace('version: "1.0.0"', 'version: "1.1.0"', 1))
            git(fleet, "commit", "--all", "--message=Upgrade an addon")
            changing = timed(partial(stackgen, fleet, "render", "--push"))
            print(f"{size} clusters: first push {first:.1f} s ({stored}); one with no change {idle:.1f} s;")
            print(f"  a change to every cluster {changing:.1f} s ({_stored(fleet, folder / 'data')})")
    for name, small, large in zip(("an idle poll", "a fetch"), *costs, strict=True):
        detail = f"{large:.0f} bytes against {small:.0f}"
        yield Goal(f"{name}, in those of a tenth of the fleet", large / small, 1.1, detail=detail)


def _sent(address: str, cluster: str) -> tuple[int, int]:
    """Returns the bytes that the registry sends when it is asked as source-controller asks."""
    with httpx.Client(base_url=f"http://{address}/v2/", headers={"Accept": MANIFEST}, trust_env=False) as web:
        poll = [web.get(""), web.head(f"fleet/{cluster}/manifests/live").raise_for_status()]
        manifest = web.get(f"fleet/{cluster}/manifests/live")
        layer = web.get(f"fleet/{cluster}/blobs/{manifest.json()['layers'][0]['digest']}").raise_for_status()
        return sum(map(_size, poll)), sum(map(_size, [*poll, web.get(""), manifest, layer]))


def _size(answer: httpx.Response) -> int:
    return len(answer.content) + sum(len(name) + len(value) + 4 for name, value in answer.headers.raw)


def _stored(fleet: Path, registry: Path) -> str:
    git(fleet, "gc", "--quiet")
    return f"git {_megabytes(fleet / '.git/objects'):.1f} MB, registry {_megabytes(registry):.1f} MB"


def _megabytes(folder: Path) -> float:
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file()) / 1e6
