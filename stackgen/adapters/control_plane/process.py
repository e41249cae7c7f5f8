"""Servers as child processes, which never outlive this one."""

from __future__ import annotations

import json
import random
import shutil
import socket
import ssl
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

import httpx

from stackgen.base.errors import ExternalError

LOOPBACK = "127.0.0.1"

_START_SECONDS = 180
_handed_out: set[int] = set()


def free_port(host: str = LOOPBACK) -> int:
    """Picks a port below the ephemeral range, which nothing else takes before its server does.

    A connection that has just closed keeps other processes' picks off it for a minute. Servers may bind it.
    """
    with socket.socket() as probe:
        probe.bind((host, 0))  # an address that isn't ours must be an error, not an endless search
    while True:
        port = random.SystemRandom().randrange(10000, 32000)
        with socket.socket() as probe, suppress(OSError):
            probe.bind((host, port))
            probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            probe.listen()
            with socket.create_connection((host, port)):
                probe.accept()[0].close()
            if port not in _handed_out:
                _handed_out.add(port)
                return port


def answers(url: str, verify: ssl.SSLContext | bool = True) -> bool:
    """Tells whether a GET of a local URL succeeds."""
    try:
        return httpx.get(url, verify=verify, trust_env=False, timeout=5).is_success
    except httpx.TransportError:
        return False


@cache
def _reaper() -> subprocess.Popen[bytes]:
    command = [sys.executable, "-I", "-S", str(Path(__file__).with_name("reaper.py"))]
    quiet = subprocess.DEVNULL
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, process_group=0)


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """Provides a private folder, which goes when the block or this process ends."""
    pipe = _reaper().stdin
    assert pipe
    folder = tempfile.mkdtemp(prefix="stackgen-rehearsal-")
    try:
        pipe.write(json.dumps(folder).encode() + b"\n")
        pipe.flush()
        yield Path(folder)
    finally:
        shutil.rmtree(folder, ignore_errors=True)


class Daemon:
    """A server process with a log file. It can be stopped and started again."""

    def __init__(self, command: Sequence[str | Path], log: Path, env: Mapping[str, str] | None = None):
        self.command = [*map(str, command)]
        self.log = log
        self._env = env
        self._process: subprocess.Popen[bytes] | None = None

    def start(self) -> None:
        if self._process:
            return
        with self.log.open("ab") as log:
            self._process = subprocess.Popen(
                self.command,
                executable=shutil.which(self.command[0]),  # `env` may have no PATH
                cwd=self.log.parent,
                env=self._env,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=subprocess.STDOUT,
                process_group=_reaper().pid,
            )

    @property
    def pid(self) -> int:
        assert self._process, "it is not running"
        return self._process.pid

    def require_running(self) -> None:
        """Raises with the end of the log if the process has ended."""
        if not self._process or self._process.poll() is not None:
            raise ExternalError(
                f"{Path(self.command[0]).name} ended:\n{self.tail()}",
                hint="check the machine's memory, and that this is the right program",
            )

    def wait_until(self, ready: Callable[[], object]) -> None:
        """Waits for `ready`, and fails at once if the process ends."""
        deadline = time.monotonic() + _START_SECONDS
        while not ready():
            self.require_running()
            if time.monotonic() > deadline:
                name = Path(self.command[0]).name
                raise ExternalError(f"{name} did not start:\n{self.tail()}", hint="try on a quieter machine")
            time.sleep(0.1)

    def stop(self) -> None:
        """Kills the process: a graceful API server would wait a minute for its watchers."""
        if self._process:
            self._process.kill()
            self._process.wait()
            self._process = None

    def tail(self, lines: int = 10) -> str:
        return "\n".join(self.log.read_text(errors="replace").splitlines()[-lines:])


def sealed_environment(folder: Path) -> dict[str, str]:
    """Returns an environment with none of the user's credentials, whose proxy refuses every connection."""
    nowhere = f"http://{LOOPBACK}:0"
    return {"HOME": str(folder), "TMPDIR": str(folder), "HTTP_PROXY": nowhere, "HTTPS_PROXY": nowhere}
