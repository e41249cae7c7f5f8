"""A small HTTP server, for probes and metrics."""

from __future__ import annotations

import socket
from collections.abc import Callable
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socketserver import TCPServer
from typing import Any

from stackgen.base.errors import ExternalError

TEXT = "text/plain; charset=utf-8"
METRICS = "text/plain; version=0.0.4; charset=utf-8"

Answer = tuple[int, str, bytes]
"""An answer is a status, a content type and a body."""


class Server(ThreadingHTTPServer):
    def __init__(self, host: str, port: int, answer: Callable[[str], Answer]) -> None:
        self.answer = answer
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        super().__init__((host, port), _Handler, bind_and_activate=False)
        self._place = f"{host}:{port}"

    def __enter__(self) -> Server:
        try:
            TCPServer.server_bind(self)  # HTTPServer's own asks DNS, which may be the very thing that is down
            self.server_activate()
        except OSError as error:
            self.server_close()
            raise ExternalError(
                f"can't listen on {self._place}: {error.strerror}", hint="choose another with --listen"
            ) from None
        return self


class _Handler(BaseHTTPRequestHandler):
    server: Server
    timeout = 10

    def do_GET(self) -> None:
        status, kind, body = self.server.answer(self.path.partition("?")[0])
        with suppress(OSError):
            self.send_response(status)
            self.send_header("Content-Type", kind)
            self.send_header("Content-Length", str(len(body)))
            self.send_header("Cache-Control", "no-store")
            self.send_header("X-Content-Type-Options", "nosniff")
            self.end_headers()
            if self.command == "GET":
                self.wfile.write(body)

    do_HEAD = do_GET

    def log_message(self, format: str, *args: Any) -> None:
        """Log no requests, since the log is for changes of state."""
