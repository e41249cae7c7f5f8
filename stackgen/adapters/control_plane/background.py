"""Let a command return to the shell while its servers go on."""

from __future__ import annotations

import os
import signal
import sys
from collections.abc import Callable


def continue_in_child() -> Callable[[int], None]:
    """Forks, and returns only in the child, which gets a function that lets the parent exit with a code.

    Until then, the parent passes on signals and the child's own exit code. Call it before any thread starts.
    """
    reader, writer = os.pipe()
    if child := os.fork():
        os.close(writer)
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, lambda received, _: os.kill(child, received))
        said = os.read(reader, 1)
        code = said[0] if said else os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        os._exit(code if code >= 0 else 128 - code)
    os.close(reader)

    def let_parent_go(code: int) -> None:
        sys.stdout.flush()
        sys.stderr.flush()
        nowhere = os.open(os.devnull, os.O_RDWR)
        for stream in range(3):
            os.dup2(nowhere, stream)
        os.setsid()
        os.write(writer, bytes([code]))

    return let_parent_go
