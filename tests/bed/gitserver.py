"""Git over smart HTTP, the one protocol that both git and Flux speak without keys."""

import subprocess
from functools import partial
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from tests.bed import git
from tests.bed.process import LOOPBACK
from tests.bed.webserver import WebServer


class GitServer(WebServer):
    """`git http-backend` over a folder of bare repositories, open for fetch and push."""

    def __init__(self, folder: Path, host: str = LOOPBACK):
        folder.mkdir(parents=True, exist_ok=True)
        self.folder = folder
        super().__init__(partial(_Backend, folder), host)

    def create(self, name: str) -> str:
        """Make an empty repository with the default branch `main`, and return its URL."""
        git.run(self.folder, "init", "--quiet", "--bare", "--initial-branch=main", self.path(name))
        git.run(self.path(name), "config", "http.receivepack", "true")
        return f"{self.url}/{name}.git"

    def path(self, name: str) -> Path:
        """Return a repository's folder, to read it or to give it hooks."""
        return self.folder / f"{name}.git"


class _Backend(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def __init__(self, root: Path, *args: Any):
        self._root = root
        super().__init__(*args)

    def do_GET(self) -> None:
        head, _, content = self._run_backend(self._read_body()).partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
        self.send_response(int(headers.pop("Status", "200").split()[0]) if head else 500)
        for name, value in (headers | {"Content-Length": str(len(content)), "Connection": "close"}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    do_POST = do_GET

    def log_message(self, format: str, *args: object) -> None:
        pass

    def _read_body(self) -> bytes:
        if self.headers.get("Transfer-Encoding") != "chunked":
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        chunks = []
        while size := int(self.rfile.readline(), 16):
            chunks.append(self.rfile.read(size))
            self.rfile.readline()
        self.rfile.readline()
        return b"".join(chunks)

    def _run_backend(self, body: bytes) -> bytes:
        path, _, query = self.path.partition("?")
        request = {
            "GIT_PROJECT_ROOT": str(self._root),
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROTOCOL": self.headers.get("Git-Protocol", ""),
            "REQUEST_METHOD": self.command,
            "PATH_INFO": unquote(path),
            "QUERY_STRING": query,
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
            "CONTENT_LENGTH": str(len(body)),
            "HTTP_CONTENT_ENCODING": self.headers.get("Content-Encoding", ""),
        }
        command = ["git", "http-backend"]
        return subprocess.run(
            command, input=body, env=git.environment() | request, capture_output=True
        ).stdout
