"""Run the benchmarks, and exit 1 if a goal is missed."""

from __future__ import annotations

import argparse
import compileall
import importlib
import sys
import tempfile
from pathlib import Path

import stackgen

NAMES = (
    "render",
    "again",
    "scale",
    "heavy",
    "heavy_scale",
    "spokes",
    "branches",
    "artifacts",
    "review",
    "rollout",
    "waves",
    "deep",
    "verify",
    "rehearse",
    "hub",
)

parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument("names", nargs="*", metavar="NAME", help=f"some of: {', '.join(NAMES)}")
parser.add_argument("--clusters", type=int, default=1000)
parser.add_argument("--scratch", type=Path, help="where to write; /dev/shm for tmpfs")
options = parser.parse_args()
if unknown := set(options.names) - set(NAMES):
    parser.error(f"no benchmark named {', '.join(sorted(unknown))}")

# As pip does when it installs a wheel, so that no run pays for compiling.
compileall.compile_dir(Path(stackgen.__file__).parent, quiet=1)
missed = False
for name in options.names or NAMES:
    with tempfile.TemporaryDirectory(dir=options.scratch, prefix="stackgen-bench-") as scratch:
        for goal in importlib.import_module(f"benchmarks.{name}").run(
            Path(scratch).resolve(), options.clusters
        ):
            print(goal, flush=True)
            missed |= not goal.met
sys.exit(missed)
