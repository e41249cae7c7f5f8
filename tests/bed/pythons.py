"""stackgen on another Python than the one that runs the tests."""

import asyncio
import hashlib
import sys
import tomllib
from pathlib import Path

import rattler

from stackgen.adapters.tools.index import channel_url
from tests.bed import cache, process
from tests.bed.errors import Unavailable

REPO = Path(__file__).parents[2]
_PROJECT = tomllib.loads((REPO / "pyproject.toml").read_text())["project"]
OLDEST = _PROJECT["requires-python"].removeprefix(">=")
NEWEST = "3.14"


def find(version: str) -> Path:
    """Return a Python that has stackgen's dependencies, installing it from conda-forge on first use."""
    if version == f"{sys.version_info.major}.{sys.version_info.minor}":
        return Path(sys.executable)
    pins = REPO / "constraints.txt"
    digest = hashlib.sha256(pins.read_bytes() + repr(_PROJECT["dependencies"]).encode()).hexdigest()[:8]

    async def install(prefix: Path) -> None:
        packages = [f"python={version}", "pip"]
        records = await rattler.solve(
            [channel_url()], packages, virtual_packages=rattler.VirtualPackage.detect()
        )
        await rattler.install(records, prefix, show_progress=False)

    def fill(prefix: Path) -> None:
        asyncio.run(install(prefix))
        pip = prefix / "bin/python", "-m", "pip", "install", "--quiet", "--no-compile"
        process.run(*pip, "--constraint", pins, *_PROJECT["dependencies"])

    try:
        return cache.folder(f"python-{version}-{digest}", fill) / "bin/python"
    except Exception as error:
        raise Unavailable(f"can't install Python {version}: {error}") from error
