"""Where a fleet's output is."""

from __future__ import annotations

import os
from pathlib import Path

from stackgen.adapters.disk.files import DiskFiles
from stackgen.base.errors import InputError
from stackgen.compiler.load.config import INPUT_FOLDERS


def output_folder(root: Path, chosen: Path | None, configured: str) -> Path:
    """Returns the real path of the output: `chosen` by `--output`, or else `configured` in the fleet."""
    output = chosen or root / configured
    real, top = output.resolve(), root.resolve()
    if real == top or any(real.is_relative_to(top / name) for name in INPUT_FOLDERS):
        raise InputError(f"the output can't go in {output}", hint="give it a folder of its own")
    linked = real != Path(os.path.normpath(output))
    if not chosen and linked and not real.is_relative_to(DiskFiles(root).top):
        raise InputError(
            f"{output} follows a symlink out of the repository", hint="use --output to write elsewhere"
        )
    return real
