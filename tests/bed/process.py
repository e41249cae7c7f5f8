"""Running programs: to the end, or as the product runs its servers."""

import shlex
import subprocess
from collections.abc import Mapping
from pathlib import Path

from stackgen.adapters.control_plane.process import LOOPBACK, Daemon, answers, free_port
from tests.bed.errors import BedError

__all__ = ["LOOPBACK", "Daemon", "answers", "free_port", "run"]


def run(
    *command: str | Path,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    input: str | None = None,
    check: bool = True,
) -> subprocess.CompletedProcess[str]:
    """Run a program and capture its output, which a failure puts into the error."""
    words = [str(word) for word in command]
    result = subprocess.run(
        words, cwd=cwd, env=env, input=input or "", capture_output=True, encoding="utf-8", timeout=300
    )
    if check and result.returncode:
        raise BedError(f"{shlex.join(words)} exited {result.returncode}:\n{result.stdout}{result.stderr}")
    return result
