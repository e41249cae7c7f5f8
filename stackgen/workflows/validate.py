"""Every check, and no writing."""

from __future__ import annotations

from pathlib import Path

from stackgen.errors import InputError, Problems
from stackgen.model.selection import Selection
from stackgen.workflows.build import Builder
from stackgen.workflows.parallel import Reporter, map_all


def validate(root: Path, selection: Selection, reporter: Reporter) -> tuple[int, Problems]:
    """How many clusters were checked, and what was found."""
    try:
        builder = Builder(root, selection)
        builder.require_match()
    except InputError as error:
        return 0, Problems(error.problems)
    names = list(builder.fleet.clusters)
    for problems in map_all(lambda name: builder.build(name)[1], names, "Checking", reporter):
        builder.problems.add(problems)
    return len(names), builder.problems
