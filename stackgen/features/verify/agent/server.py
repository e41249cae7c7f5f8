"""The agent's HTTP routes."""

from __future__ import annotations

import socket
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socketserver import TCPServer
from typing import Any

from stackgen.base.errors import ExternalError
from stackgen.features.verify.agent.metrics import exposition
from stackgen.features.verify.agent.state import Latest
from stackgen.features.verify.page import fleet_page

_TEXT = "text/plain; charset=utf-8"


def answer(path: str, latest: Latest) -> tuple[int, str, bytes]:
    """Return a route's status, content type and body.

    The probes say whether the agent works, not the cluster: an unready agent could not be asked.
    """
    report = latest.report
    if path == "/healthz":
        return (200, _TEXT, b"ok\n") if latest.fresh else (503, _TEXT, b"the checks have stopped\n")
    if path == "/metrics":
        return 200, "text/plain; version=0.0.4; charset=utf-8", exposition(latest)
    if path not in ("/", "/status", "/readyz"):
        return 404, _TEXT, b"not found\n"
    if not report:
        return 503, _TEXT, b"the first check has not finished\n"
    if path == "/status":
        return 200, "application/json", report.to_bytes()
    if path == "/":
        return 200, "text/html; charset=utf-8", fleet_page(report, live=True).encode()
    return 200, _TEXT, b"ok\n"


class Server(ThreadingHTTPServer):
    def __init__(self, host: str, port: int, latest: Latest) -> None:
        self.latest = latest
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
        status, kind, body = answer(self.path.partition("?")[0], self.server.latest)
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
