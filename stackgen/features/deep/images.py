"""Every image and chart that the selected clusters pull."""

from __future__ import annotations

from pathlib import Path

from stackgen.adapters.disk.files import DiskFiles
from stackgen.adapters.parallel import Reporter
from stackgen.base.errors import Problems
from stackgen.compiler.pipeline import Compiler
from stackgen.deep.inspector import read_contents
from stackgen.features.deep.checks.uses import Uses, uses_of
from stackgen.model.selection import Selection


def images(root: Path, selection: Selection, reporter: Reporter) -> tuple[Uses, Problems]:
    """Returns who uses each image and chart, and warnings of what may be missing from that."""
    compiler = Compiler.load(DiskFiles(root), selection)
    compiler.require_match()
    found, gaps = read_contents(compiler, list(compiler.fleet.clusters), reporter)
    return uses_of(found), gaps
