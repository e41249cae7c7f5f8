"""etcd, kube-apiserver, the controller manager and the scheduler, on loopback."""

from __future__ import annotations

import json
import secrets
import ssl
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path

import httpx

from stackgen.adapters.control_plane.process import LOOPBACK, Daemon, answers, free_port, sealed_environment
from stackgen.adapters.http import trust_as_go_does

Programs = Callable[[str], Path]
"""A function that returns the path of a program."""

# Nothing lifts a new node's taints, and a webhook's pods run no program that could answer.
SIMULATED = ("TaintNodesByCondition", "MutatingAdmissionWebhook", "ValidatingAdmissionWebhook")
DEFAULT_SERVICES = "10.96.0.0/12"

_ALONE = ("--secure-port=0", "--leader-elect=false", "--kube-api-qps=500", "--kube-api-burst=500")
# Without the first, nodes need no heartbeat. The others would talk to storage systems.
_CONTROLLERS = "*,-nodelifecycle,-attachdetach,-persistentvolume-expander"


class ApiServer:
    """kube-apiserver and its etcd, with RBAC and one administrator's token. Its files are in `folder`.

    Unless it `calls_out`, it can dial nothing but etcd: no webhook, APIService or node.
    """

    def __init__(
        self,
        folder: Path,
        programs: Programs,
        *,
        name: str = "rehearsal",
        disabled_plugins: Sequence[str] = SIMULATED,
        services: str = DEFAULT_SERVICES,
        calls_out: bool = False,
    ) -> None:
        self.folder, self.name, self.port = folder, name, free_port()
        self.url = f"https://{LOOPBACK}:{self.port}"
        self.token = secrets.token_hex(16)
        self.ca_file = folder / "certs" / "apiserver.crt"
        self.kubeconfig = folder / "kubeconfig"
        self._etcd_url, peer_url = (f"http://{LOOPBACK}:{free_port()}" for _ in range(2))
        self._environment = sealed_environment(folder)
        self.etcd = self._daemon(
            programs("etcd"),
            f"--data-dir={folder / 'etcd'}",
            f"--listen-client-urls={self._etcd_url}",
            f"--advertise-client-urls={self._etcd_url}",
            f"--listen-peer-urls={peer_url}",
            f"--initial-advertise-peer-urls={peer_url}",
            f"--initial-cluster=default={peer_url}",
            "--unsafe-no-fsync",
            "--heartbeat-interval=10",  # it elects itself, and need not wait a second for rivals
            "--election-timeout=100",
        )
        # The server makes its serving key before it reads the signing key, so one file can be both.
        key = self.ca_file.with_suffix(".key")
        self.daemon = self._daemon(
            programs("kube-apiserver"),
            f"--etcd-servers={self._etcd_url}",
            f"--bind-address={LOOPBACK}",
            f"--advertise-address={LOOPBACK}",
            f"--secure-port={self.port}",
            f"--cert-dir={self.ca_file.parent}",
            f"--token-auth-file={folder / 'tokens.csv'}",
            "--authorization-mode=RBAC",
            f"--service-account-issuer={self.url}",
            f"--service-account-key-file={key}",
            f"--service-account-signing-key-file={key}",
            f"--service-cluster-ip-range={services}",
            "--endpoint-reconciler-type=none",
            f"--disable-admission-plugins={','.join(disabled_plugins)}",
            "--allow-privileged",
            *(() if calls_out else [f"--egress-selector-config-file={folder / 'egress.json'}"]),
        )
        self._programs = programs

    def start(self) -> None:
        """Starts both, or brings the server back with the same data, port and certificate."""
        self.launch()
        self.wait_until_ready()

    def launch(self) -> None:
        """Starts both, and returns while the server is still coming up."""
        self.write_kubeconfig(self.kubeconfig, self.token)
        (self.folder / "tokens.csv").write_text(f"{self.token},admin,admin,system:masters\n")
        (self.folder / "egress.json").write_text(json.dumps(_NO_EGRESS))
        self.etcd.start()
        self.etcd.wait_until(lambda: answers(f"{self._etcd_url}/health"))
        self.daemon.start()

    def wait_until_serving(self) -> None:
        """Waits until the server takes an administrator's CRDs, which is two seconds before it is ready."""
        self.daemon.wait_until(lambda: self._answers("/readyz/poststarthook/crd-informer-synced"))

    def wait_until_ready(self) -> None:
        self.daemon.wait_until(lambda: self._answers("/readyz", "/api/v1/namespaces/default"))

    def close(self) -> None:
        self.daemon.stop()
        self.etcd.stop()
        if client := vars(self).pop("client", None):
            client.close()

    @cached_property
    def client(self) -> httpx.Client:
        """An administrator's HTTP client, whose paths are relative to the server."""
        tls, headers = (
            trust_as_go_does(ssl.create_default_context(cafile=self.ca_file)),
            {"Authorization": f"Bearer {self.token}"},
        )
        return httpx.Client(base_url=self.url, headers=headers, verify=tls, trust_env=False, timeout=60)

    def managers(self) -> list[Daemon]:
        """Returns the controller manager and the scheduler for this server. They listen on nothing."""
        shared = f"--kubeconfig={self.kubeconfig}", *_ALONE
        return [
            self._daemon(
                self._programs("kube-controller-manager"),
                *shared,
                f"--controllers={_CONTROLLERS}",
                f"--root-ca-file={self.ca_file}",
                "--enable-dynamic-provisioning=false",
                "--pvclaimbinder-sync-period=1s",
            ),
            self._daemon(self._programs("kube-scheduler"), *shared),
        ]

    def write_kubeconfig(self, path: Path, token: str) -> Path:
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

    def _daemon(self, program: Path, *flags: str) -> Daemon:
        return Daemon([program, *flags], self.folder / f"{program.name}.log", self._environment)

    def _answers(self, *paths: str) -> bool:
        try:
            return all(self.client.get(path).is_success for path in paths)
        except (OSError, httpx.TransportError):  # the certificate may not be written yet
            return False


# Each way out goes through a socket that doesn't exist.
_NO_EGRESS = {
    "apiVersion": "apiserver.k8s.io/v1beta1",
    "kind": "EgressSelectorConfiguration",
    "egressSelections": [
        {
            "name": name,
            "connection": {"proxyProtocol": "HTTPConnect", "transport": {"uds": {"udsName": "no-egress"}}},
        }
        for name in ("cluster", "controlplane")
    ],
}
