"""A real Kubernetes API server, with no nodes and no controllers."""

import json
import secrets
import ssl
from pathlib import Path
from typing import Self

from tests.bed import process, tools
from tests.bed.cluster import Cluster
from tests.bed.process import LOOPBACK


class ApiServer(Cluster):
    """kube-apiserver and its etcd on loopback, with RBAC and token authentication.

    `with ApiServer(folder, crds) as server:` starts it and ends it. With `crds=None` it has no Flux.
    """

    disabled_plugins: tuple[str, ...] = ("ServiceAccount",)  # No controller makes the default accounts.

    def __init__(self, folder: Path, crds: Path | None = None, name: str = "bed"):
        folder.mkdir(parents=True, exist_ok=True)
        self.name = name
        self.port = process.free_port()
        self.url = f"https://{LOOPBACK}:{self.port}"
        self.token = secrets.token_hex(16)
        self.ca_file = folder / "certs" / "apiserver.crt"
        super().__init__(self.write_kubeconfig(folder / "kubeconfig", self.token), folder)
        self._crds_to_load = crds
        self._etcd_url = f"http://{LOOPBACK}:{process.free_port()}"
        self._etcd = process.Daemon(self._etcd_command(), folder / "etcd.log")
        self._server = process.Daemon(self._server_command(), folder / "kube-apiserver.log")
        (folder / "tokens.csv").write_text(f"{self.token},admin,admin,system:masters\n")

    def __enter__(self) -> Self:
        try:
            self.start()
        except BaseException:
            self.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def start(self) -> None:
        """Start the server, or bring it back with the same data, port and certificate."""
        self._etcd.start()
        self._etcd.wait_until(lambda: process.answers(f"{self._etcd_url}/health"))
        self._server.start()
        self._server.wait_until(self._ready)
        if self._crds_to_load:
            self.kubectl("apply", "--server-side", "-f", self._crds_to_load)
            self.kubectl("wait", "--for=condition=Established", "--timeout=120s", "crd", "--all")
            self._crds_to_load = None

    def stop(self) -> None:
        """Take the server away, as an outage does. `start` brings it back."""
        self._server.stop()

    def close(self) -> None:
        """End both processes."""
        super().close()
        self._server.stop()
        self._etcd.stop()

    def write_kubeconfig(self, path: Path, token: str) -> Path:
        """Write a kubeconfig for any token, such as one from `kubectl create token`."""
        cluster = {"server": self.url, "certificate-authority": str(self.ca_file)}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": self.name, "cluster": cluster}],
            "users": [{"name": self.name, "user": {"token": token}}],
            "contexts": [{"name": self.name, "context": {"cluster": self.name, "user": self.name}}],
            "current-context": self.name,
        }
        path.touch(mode=0o600)
        path.write_text(json.dumps(config, indent=2))
        return path

    def _ready(self) -> bool:
        try:
            tls = ssl.create_default_context(cafile=self.ca_file)
        except OSError:  # The certificate isn't written yet.
            return False
        return process.answers(f"{self.url}/readyz", tls) and bool(self.find("Namespace", "default"))

    def _etcd_command(self) -> list[str | Path]:
        peer_url = f"http://{LOOPBACK}:{process.free_port()}"
        return [
            tools.find("etcd"),
            f"--data-dir={self.folder / 'etcd'}",
            f"--listen-client-urls={self._etcd_url}",
            f"--advertise-client-urls={self._etcd_url}",
            f"--listen-peer-urls={peer_url}",
            f"--initial-advertise-peer-urls={peer_url}",
            f"--initial-cluster=default={peer_url}",
            "--unsafe-no-fsync",
        ]

    def _server_command(self) -> list[str | Path]:
        # The server makes its serving key before it reads the signing key, so one file can be both.
        key = self.ca_file.with_suffix(".key")
        return [
            tools.find("kube-apiserver"),
            f"--etcd-servers={self._etcd_url}",
            f"--bind-address={LOOPBACK}",
            f"--advertise-address={LOOPBACK}",
            f"--secure-port={self.port}",
            f"--cert-dir={self.ca_file.parent}",
            f"--token-auth-file={self.folder / 'tokens.csv'}",
            "--authorization-mode=RBAC",
            f"--service-account-issuer={self.url}",
            f"--service-account-key-file={key}",
            f"--service-account-signing-key-file={key}",
            "--service-cluster-ip-range=10.96.0.0/16",
            "--endpoint-reconciler-type=none",
            f"--disable-admission-plugins={','.join(self.disabled_plugins)}",
            "--allow-privileged",
        ]
