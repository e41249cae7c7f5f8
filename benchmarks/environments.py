"""Peers from PyPI, each in an environment of its own, since they pin libraries that stackgen uses too."""

from __future__ import annotations

import subprocess
import sys
from pathlib import Path

from tests.bed import cache


def programs_of(package: str, version: str) -> Path:
    """Installs a package unless that was done before, and returns the folder of its programs and Python."""

    def install(folder: Path) -> None:
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run([folder / "bin/pip", "install", "--quiet", f"{package}=={version}"], check=True)

    return cache.folder(f"{package}-{version}", install) / "bin"
