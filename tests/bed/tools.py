"""Pinned programs, by the code of `tools install`. `python -m tests.bed.tools NAME` prints a path."""

import sys
from functools import cache as remembered
from pathlib import Path

from stackgen.adapters.tools.find import prefix_of
from stackgen.adapters.tools.install import install
from stackgen.adapters.tools.pins import pinned_tools, read_pins
from stackgen.base.errors import ExternalError
from tests.bed import cache
from tests.bed.errors import Unavailable

TOOLS = pinned_tools() | read_pins(Path(__file__).with_name("tools.json"))


@remembered
def find(program: str) -> Path:
    """Return the path of a pinned program, installing it on first use."""
    tool, folder = next(tool for tool in TOOLS.values() if program in tool.programs), cache.root() / "tools"
    try:
        install(tool, folder)
    except ExternalError as error:
        raise Unavailable(f"can't install {tool.name} {tool.version}: {error}") from None
    return prefix_of(tool, folder) / "bin" / program


if __name__ == "__main__":
    print(find(sys.argv[1]))
