"""The memory of `plan` on a large heavy fleet, whose output takes some 9 GB of scratch space."""

from __future__ import annotations

import shutil
from collections.abc import Iterator
from pathlib import Path

from benchmarks import heavy
from benchmarks.measure import Goal, peak_megabytes


def run(scratch: Path, clusters: int) -> Iterator[Goal]:
    """Takes three times `clusters`."""
    heavy.start(fleet := scratch / "fleet", 3 * clusters)
    shutil.rmtree(fleet / "rendered")  # a plan reads the commit
    heavy.edit_one_value(fleet)
    yield Goal(f"heavy plan of {3 * clusters} clusters, peak MB", peak_megabytes(fleet, "plan"), 1000)
