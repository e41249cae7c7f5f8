"""Where a program is: among the installed tools, or else on PATH."""

from __future__ import annotations

import hashlib
import os
import shutil
from pathlib import Path

from stackgen.adapters.disk.cache import cache_folder
from stackgen.adapters.tools.pins import Tool, pinned_tools
from stackgen.base.errors import ExternalError

DEFAULT_GROUP = "deep"


class MissingProgramError(ExternalError):
    """A program that is neither installed nor on PATH."""


def tools_folder() -> Path:
    """Returns the folder that `tools install` fills."""
    return Path(os.environ.get("STACKGEN_TOOLS") or cache_folder() / "tools").absolute()


def prefix_of(tool: Tool, folder: Path) -> Path:
    """Returns a tool's own folder. Its name changes with the pins, so other pins never find it."""
    pins = hashlib.sha256(" ".join(each.sha256 for each in tool.downloads).encode()).hexdigest()
    return folder / f"{tool.name}-{tool.version}-{pins[:8]}"


def look_for(program: str) -> Path | None:
    """Returns the path of a pinned program, or else that of any program of its name on PATH."""
    pinned = prefix_of(_tool_with(program), tools_folder()) / "bin"
    found = shutil.which(program, path=pinned) or shutil.which(program)
    return Path(found).absolute() if found else None


def find_program(program: str) -> Path:
    """Returns the path of a program, or raises an error that says how to get it."""
    if found := look_for(program):
        return found
    group = _tool_with(program).needed_for
    command = "stackgen tools install" + ("" if group == DEFAULT_GROUP else f" {group}")
    raise MissingProgramError(
        f"this needs the {program} program, which is not installed",
        hint=f"run `{command}`, or put it on PATH",
    )


def _tool_with(program: str) -> Tool:
    return next(tool for tool in pinned_tools().values() if program in tool.programs)
