"""On the heavy workload: `plan`, a change to one addon, and a CI job that has only the cache."""

from __future__ import annotations

import compileall
import shutil
import statistics
import subprocess
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import stackgen as package
from benchmarks import heavy_workload
from benchmarks.measure import Goal, peak_megabytes, stackgen, timed
from benchmarks.workload import cluster_name, write

_ROUNDS = 5


def run(scratch: Path, clusters: int) -> Iterator[Goal]:
    """Takes three tenths of `clusters`."""
    fleet, size = scratch / "fleet", clusters * 3 // 10
    start(fleet, size)
    yield _in_ci(fleet, cluster_name(size // 2))
    edit_one_value(fleet)

    def on_the_old_output(*arguments: str, warm: bool = False) -> float:
        seconds = timed(partial(stackgen, fleet, *arguments, warm=warm))
        git(fleet, "checkout", "--", "rendered")
        return seconds

    def with_the_old_cache(command: str) -> float:
        saved = shutil.copytree(f"{fleet}-cache", scratch / "saved")
        seconds = on_the_old_output(command, warm=True)
        shutil.rmtree(f"{fleet}-cache")
        saved.rename(f"{fleet}-cache")
        return seconds

    def from_nothing() -> float:
        seconds = timed(partial(stackgen, fleet, "render", "--output", scratch / "cold"))
        shutil.rmtree(scratch / "cold")
        return seconds

    def one_round() -> tuple[float, ...]:
        commands = "plan", "render"
        return from_nothing(), *map(on_the_old_output, commands), *map(with_the_old_cache, commands)

    rounds = [one_round() for _ in range(_ROUNDS)]
    cold, *unaided, plan, render = map(statistics.median, zip(*rounds, strict=True))
    for cache, (one, other) in (("no cache", unaided), ("the cache", (plan, render))):
        times = f"{one:.2f} s against {other:.2f} s"
        yield Goal(f"heavy plan with {cache}, in such renders", one / other, 1.5, detail=times)
    planning, rendering = (peak_megabytes(fleet, command) for command in ("plan", "render"))
    memory = f"{planning:.0f} MB against {rendering:.0f} MB"
    yield Goal("heavy plan's memory, in renders", planning / rendering, 1.5, detail=memory)
    times = f"{render:.2f} s against {cold:.2f} s"
    yield Goal("heavy render of a change to one addon, in cold renders", render / cold, 0.5, detail=times)


def start(fleet: Path, clusters: int) -> None:
    """Writes the fleet, and commits first its inputs and then its output, which fills its cache."""
    heavy_workload.write_fleet(fleet, clusters)
    git(fleet, "init")
    git(fleet, "config", "gc.auto", "0")
    git(fleet, "add", "--all")
    git(fleet, "commit", "--message=Add the inputs")
    stackgen(fleet, "render", "--commit", warm=True)


def edit_one_value(fleet: Path) -> None:
    stack = fleet / heavy_workload.STACK
    stack.write_text(stack.read_text().replace("edition: 1", "edition: 2", 1))


def git(folder: Path, *arguments: str | Path) -> None:
    identity = ("-c", "user.name=Benchmark", "-c", "user.email=benchmark@example.com")
    subprocess.run(["git", *identity, "-C", folder, *arguments], check=True, capture_output=True)


def _in_ci(fleet: Path, edited: str) -> Goal:
    """Times `render --commit` in fresh clones, each with its own copy of stackgen."""

    def job(*, restores: bool = False, has_output: bool = True) -> float:
        runner = fleet.parent / "runner"
        clone, installed = runner / "clone", runner / "stackgen"
        git(fleet, "clone", "--config=gc.auto=0", fleet, clone)
        if not has_output:
            git(clone, "reset", "--hard", "HEAD^")
        shutil.copytree(Path(package.__file__).parent, installed, copy_function=shutil.copyfile)
        compileall.compile_dir(installed, quiet=1)
        if restores:
            shutil.copytree(f"{fleet}-cache", f"{clone}-cache")
        changed = {"kind": "Cluster", "name": edited, "addons": {"logs": {"values": {"own": True}}}}
        write(clone / f"inventory/{edited}.yaml", changed)
        git(clone, "commit", "--all", "--message=Edit one cluster")
        seconds = timed(partial(stackgen, clone, "render", "--commit", warm=True, installed_in=runner))
        shutil.rmtree(runner)
        return seconds

    rounds = [(job(restores=True), job(), job(has_output=False)) for _ in range(_ROUNDS)]
    warm, unaided, cold = map(statistics.median, zip(*rounds, strict=True))
    times = f"{warm:.2f} s against {cold:.2f} s; {unaided:.2f} s with the output but no cache"
    return Goal(
        "heavy render --commit of one cluster's edit in CI, in cold ones", warm / cold, 0.3, detail=times
    )
