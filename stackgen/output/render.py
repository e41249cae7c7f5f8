"""Render a fleet."""

from __future__ import annotations

from pathlib import Path

from stackgen.adapters.parallel import Reporter
from stackgen.output.edit import Edit
from stackgen.output.options import RenderOptions
from stackgen.output.transaction import Outcome, transact


def render(root: Path, options: RenderOptions, reporter: Reporter) -> Outcome[Edit]:
    """Brings the output of the selected clusters up to date with the inputs."""
    return transact(root, options, lambda _: Edit(), reporter)
