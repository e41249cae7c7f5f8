"""Cluster API's controllers and webhooks as local processes, with machines that exist only in memory.

They listen on every address, and no flag stops that. So they run only in a network namespace of their own.
"""

import base64
import fcntl
import os
import socket
import struct
import sys
from functools import partial
from pathlib import Path
from typing import Any, Self

import yaml

from tests.bed import process
from tests.bed.apiserver import ApiServer
from tests.bed.errors import Unavailable
from tests.bed.process import LOOPBACK

NAMES = ("core", "bootstrap", "control-plane", "dev")
ISOLATE = ("unshare", "--map-root-user", "--net")
_KEPT = ("CustomResourceDefinition", "MutatingWebhookConfiguration", "ValidatingWebhookConfiguration")
_SET_FLAGS, _UP = 0x8914, 0x1


def is_isolated() -> bool:
    """Tell whether loopback is the only network that this process has."""
    return (
        sys.platform == "linux"
        and not Path("/proc/net/route").read_text().splitlines()[1:]
        and "E2E_ISOLATED" in os.environ
    )


def raise_loopback() -> None:
    """Switch loopback on, which a new network namespace starts without."""
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, _SET_FLAGS, struct.pack("16sH14x", b"lo", _UP))


class ClusterApi:
    """Runs the programs of one folder against an API server for the length of a `with` block."""

    def __init__(self, binaries: Path, server: ApiServer, folder: Path):
        wanted = [f"{name}-{part}" for name in NAMES for part in ("controller", "components.yaml")]
        if missing := [name for name in wanted if not (binaries / name).is_file()]:
            raise Unavailable(f"{binaries} has no {', '.join(missing)}")
        if not is_isolated():
            raise Unavailable("Cluster API must run in a network namespace of its own")
        folder.mkdir(parents=True)
        self._binaries, self._server = binaries, server
        self._ports = {name: (process.free_port(), process.free_port()) for name in NAMES}
        env = {
            "KUBECONFIG": str(server.kubeconfig),
            "POD_IP": LOOPBACK,
            "DOCKER_HOST": "unix:///dev/null/none",  # nowhere, and short enough for a socket
        }
        self.daemons: dict[str, process.Daemon] = {}
        for name, (webhooks, health) in self._ports.items():
            command = [
                binaries.resolve() / f"{name}-controller",
                "--feature-gates=ClusterTopology=true",
                f"--webhook-port={webhooks}",
                # The API server's own certificate is good for loopback.
                f"--webhook-cert-dir={server.ca_file.parent}",
                "--webhook-cert-name=apiserver.crt",
                "--webhook-key-name=apiserver.key",
                f"--health-addr={LOOPBACK}:{health}",
                "--diagnostics-address=0",
            ]
            self.daemons[name] = process.Daemon(command, folder / f"{name}.log", env)

    def __enter__(self) -> Self:
        try:
            for name, (port, _) in self._ports.items():
                documents = yaml.load_all(
                    (self._binaries / f"{name}-components.yaml").read_bytes(), yaml.CSafeLoader
                )
                self._server.apply(
                    *(self._on_loopback(x, port) for x in documents if x and x["kind"] in _KEPT)
                )
            self._server.kubectl("wait", "--for=condition=Established", "--timeout=120s", "crd", "--all")
            for daemon in self.daemons.values():
                daemon.start()
            for name, daemon in self.daemons.items():
                daemon.wait_until(
                    partial(process.answers, f"http://{LOOPBACK}:{self._ports[name][1]}/readyz")
                )
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        for daemon in self.daemons.values():
            daemon.stop()

    def _on_loopback(self, data: dict[str, Any], port: int) -> dict[str, Any]:
        """Point an object's webhooks at a local port, in place of a Service."""
        conversion = data.get("spec", {}).get("conversion", {}).get("webhook")
        for webhook in data.get("webhooks") or filter(None, [conversion]):
            webhook["clientConfig"] = {
                "url": f"https://{LOOPBACK}:{port}{webhook['clientConfig']['service']['path']}",
                "caBundle": base64.b64encode(self._server.ca_file.read_bytes()).decode(),
            }
        return data
