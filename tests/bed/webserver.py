"""An HTTP server in a thread of the test process."""

import threading
from collections.abc import Callable
from functools import partial
from http.server import BaseHTTPRequestHandler, SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Self

from tests.bed.process import LOOPBACK


class WebServer:
    """Serves a handler at `url` for the length of a `with` block."""

    def __init__(self, handler: Callable[..., BaseHTTPRequestHandler], host: str = LOOPBACK):
        self._server = ThreadingHTTPServer((host, 0), handler)
        self.url = f"http://{host}:{self._server.server_port}"

    def __enter__(self) -> Self:
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.shutdown()
        self._server.server_close()


class FileServer(WebServer):
    """Serves the files of a folder."""

    def __init__(self, folder: Path, host: str = LOOPBACK):
        self.folder = folder
        super().__init__(partial(_FileHandler, directory=str(folder)), host)


class _FileHandler(SimpleHTTPRequestHandler):
    def log_message(self, format: str, *args: object) -> None:
        pass
