"""Time and memory of a command, and goals as ratios."""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

STACKGEN = [sys.executable, "-m", "stackgen"]


def timed(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def stackgen(
    folder: Path, *arguments: str | Path, warm: bool = False, installed_in: Path | None = None
) -> str:
    """A run has an empty cache, unless it is `warm`: those share one. It may run a copy of the package."""
    with tempfile.TemporaryDirectory(dir=folder.parent) as empty:
        env = {**os.environ, "STACKGEN_CACHE": f"{folder}-cache" if warm else empty}
        command = [*STACKGEN, "-C", folder, *arguments]
        done = subprocess.run(command, capture_output=True, text=True, env=env, cwd=installed_in)
    if done.returncode:
        sys.exit(f"stackgen exited {done.returncode}:\n{done.stderr}")
    return done.stdout


def megabytes(pid: int) -> float:
    """Of a process and its children, counting shared pages once (PSS). Linux only."""
    total = 0.0
    with suppress(OSError):
        for line in Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines():
            total += int(line.split()[1]) / 1024 if line.startswith("Pss:") else 0
        total += sum(map(megabytes, map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split())))
    return total


def peak_megabytes(folder: Path, *arguments: str | Path) -> float:
    """In a run of its own, since sampling takes time."""
    peak = 0.0
    env = {**os.environ, "STACKGEN_CACHE": tempfile.mkdtemp(dir=folder.parent)}
    with subprocess.Popen(
        [*STACKGEN, "-C", folder, *arguments], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, env=env
    ) as process:
        while process.poll() is None:
            peak = max(peak, megabytes(process.pid))
            time.sleep(0.02)
    if process.returncode or not peak:
        sys.exit("could not measure memory")
    return peak


@dataclass(frozen=True)
class Goal:
    name: str
    measured: float
    bound: float
    at_least: bool = False
    detail: str = ""

    @property
    def met(self) -> bool:
        return self.measured >= self.bound if self.at_least else self.measured <= self.bound

    def __str__(self) -> str:
        goal = f"{'>=' if self.at_least else '<='} {self.bound:g}"
        verdict = "met   " if self.met else "MISSED"
        return f"{verdict} {self.name}: {self.measured:.2f} (goal {goal}) {self.detail}"
