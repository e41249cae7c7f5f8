"""The version of each tool, and the checksums of its downloads. `scripts/pin_tools.py` writes the latter."""

from __future__ import annotations

import json
import platform
from functools import cache
from pathlib import Path
from typing import NamedTuple

_PLATFORMS = {
    ("Linux", "x86_64"): "linux-64",
    ("Linux", "aarch64"): "linux-aarch64",
    ("Darwin", "x86_64"): "osx-64",
    ("Darwin", "arm64"): "osx-arm64",
}
PLATFORMS = tuple(_PLATFORMS.values())


class Download(NamedTuple):
    path: str  # in the channel
    sha256: str


class Tool(NamedTuple):
    """One version of some programs, which are installed together."""

    name: str
    package: str  # on conda-forge
    version: str
    programs: tuple[str, ...]
    needed_for: str  # the group by which `tools install` takes it
    downloads: tuple[Download, ...]  # for this machine; none if it has no pins


def this_platform() -> str:
    """Returns conda's name for this kind of machine."""
    system = platform.system(), platform.machine()
    return _PLATFORMS.get(system, "-".join(system))


def read_pins(file: Path) -> dict[str, Tool]:
    """Reads a file of pins, and returns its tools by name."""
    return {
        name: Tool(
            name,
            entry["package"],
            entry["version"],
            tuple(entry["programs"]),
            entry["for"],
            tuple(Download(*pair) for pair in entry["downloads"].get(this_platform(), {}).items()),
        )
        for name, entry in json.loads(file.read_bytes()).items()
    }


@cache
def pinned_tools() -> dict[str, Tool]:
    """Returns the tools that this release of stackgen was tested with."""
    return read_pins(Path(__file__).with_name("pins.json"))
