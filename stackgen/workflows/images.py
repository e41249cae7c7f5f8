"""Every image and chart that the selected clusters pull."""

from __future__ import annotations

from pathlib import Path

from stackgen.errors import Problems
from stackgen.inside.uses import Uses, uses_of
from stackgen.model.selection import Selection
from stackgen.workflows.build import Builder
from stackgen.workflows.deep import read_contents
from stackgen.workflows.parallel import Reporter


def images(root: Path, selection: Selection, reporter: Reporter) -> tuple[Uses, Problems]:
    """With warnings of what may be missing."""
    builder = Builder(root, selection)
    builder.require_match()
    found, gaps = read_contents(builder, list(builder.fleet.clusters), reporter)
    return uses_of(found), gaps
