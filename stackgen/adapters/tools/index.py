"""Ask conda-forge's index for a package's downloads and their checksums.

The asking is a process of its own, because py-rattler's threads can abort the interpreter as it shuts down.
"""

from __future__ import annotations

import asyncio
import json
import os
import subprocess
import sys

import rattler

from stackgen.adapters.tools.pins import Download
from stackgen.base.errors import ExternalError

# Packages declare these, and their programs run without them.
_UNUSED = ("libgcc", "libgcc-ng", "libgomp", "_openmp_mutex", "_libgcc_mutex", "kubernetes-node")
_SYSTEMS = {
    "linux": {"__linux": "5", "__glibc": "2.17", "__unix": "0"},
    "osx": {"__osx": "12", "__unix": "0"},
}


def channel_url() -> str:
    """Returns the address of conda-forge, or of the user's mirror of it."""
    return (os.environ.get("STACKGEN_TOOLS_MIRROR") or rattler.Channel("conda-forge").base_url).rstrip("/")


def look_up(package: str, version: str, platform: str) -> list[Download]:
    """Returns the files of one version of a package, with those of the libraries that it needs."""
    command = [sys.executable, "-P", "-m", __name__, f"{package}=={version}", platform]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise ExternalError(
            f"can't find {package} {version} for {platform} on conda-forge: {done.stderr.strip()}",
            hint="check the network, or put the program on PATH yourself",
        )
    return [Download(*pair) for pair in json.loads(done.stdout)]


async def _solve(spec: str, platform: str) -> list[tuple[str, str]]:
    system = [
        rattler.GenericVirtualPackage(
            rattler.PackageName(name), rattler.Version(at), rattler.BuildString("0")
        )
        for name, at in _SYSTEMS.get(platform.partition("-")[0], {}).items()
    ]
    platforms = [platform, "noarch"]
    records = await rattler.solve([channel_url()], [spec], platforms=platforms, virtual_packages=system)  # type: ignore[arg-type]
    used = (record for record in records if record.name.normalized not in _UNUSED)
    return sorted((f"{each.subdir}/{each.file_name}", (each.sha256 or b"").hex()) for each in used)


if __name__ == "__main__":
    try:
        print(json.dumps(asyncio.run(_solve(*sys.argv[1:]))), flush=True)
    except Exception as error:
        print(error, file=sys.stderr, flush=True)
        os._exit(1)
    os._exit(0)
