"""Download a tool, hold it to its checksums, and unpack it."""

from __future__ import annotations

import hashlib
import io
import os
import shutil
import tempfile
from collections.abc import Sequence
from contextlib import closing, suppress
from pathlib import Path

from rattler.package_streaming import extract, extract_tar_bz2

from stackgen.adapters.disk.lock import locked
from stackgen.adapters.remote.web import Web
from stackgen.adapters.tools.find import prefix_of
from stackgen.adapters.tools.index import channel_url, look_up
from stackgen.adapters.tools.pins import Download, Tool, this_platform
from stackgen.base.errors import ExternalError

RECORD = "programs.sha256"


def install(tool: Tool, folder: Path) -> bool:
    """Installs a tool below `folder`, unless it is there and whole. Returns whether it had to.

    The tool's own folder appears in one step, so a run that is cut short leaves nothing to be found.
    On a platform that has no pins, the checksums are those of conda-forge's index.
    """
    prefix = prefix_of(tool, folder)
    if is_whole(tool.programs, prefix):
        return False
    folder.mkdir(parents=True, exist_ok=True)
    with (
        locked(folder, note=lambda _: None),
        tempfile.TemporaryDirectory(dir=folder, prefix=".new-") as scratch,
    ):
        if is_whole(tool.programs, prefix):  # another run was quicker
            return False
        staged = Path(scratch, "prefix")
        for download in tool.downloads or look_up(tool.package, tool.version, this_platform()):
            _unpack(_fetch(download, Path(scratch)), staged)
        (staged / RECORD).write_text(checksums(tool.programs, staged))
        shutil.rmtree(prefix, ignore_errors=True)
        staged.rename(prefix)
    return True


def is_whole(programs: Sequence[str], prefix: Path) -> bool:
    """Tells whether the programs are as they were installed."""
    with suppress(OSError, ValueError):
        runnable = all(os.access(prefix / "bin" / program, os.X_OK) for program in programs)
        return runnable and (prefix / RECORD).read_text() == checksums(programs, prefix)
    return False


def checksums(programs: Sequence[str], prefix: Path) -> str:
    lines = []
    for program in programs:
        with (prefix / "bin" / program).open("rb") as file:
            lines.append(f"{hashlib.file_digest(file, 'sha256').hexdigest()}  bin/{program}\n")
    return "".join(lines)


def _fetch(download: Download, folder: Path) -> Path:
    with closing(Web()) as web:
        content = web.get(f"{channel_url()}/{download.path}").require(download.path).body
    if (found := hashlib.sha256(content).hexdigest()) != download.sha256:
        raise ExternalError(
            f"{download.path} has the checksum {found}, not {download.sha256}; it was not installed",
            hint="check STACKGEN_TOOLS_MIRROR and any proxy, and try again",
        )
    file = folder / download.path.rpartition("/")[2]
    file.write_bytes(content)
    return file


def _unpack(package: Path, prefix: Path) -> None:
    if package.suffix == ".conda":
        extract(package, prefix)
    else:  # unlike its annotations say, it takes an open file and a text
        extract_tar_bz2(io.BytesIO(package.read_bytes()), str(prefix))  # type: ignore[arg-type]
