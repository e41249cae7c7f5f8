"""A real Kubernetes API server, with no nodes and no controllers."""

import json
from base64 import b64encode
from pathlib import Path
from typing import Self

from stackgen.adapters.control_plane import servers
from tests.bed import tools
from tests.bed.cluster import Cluster


class ApiServer(Cluster):
    """The API server of `stackgen rehearse`, but with its webhooks on.

    `with ApiServer(folder, crds) as server:` starts it and ends it. With `crds=None` it has no Flux.
    """

    disabled_plugins: tuple[str, ...] = ("ServiceAccount",)  # No controller makes the default accounts.

    def __init__(self, folder: Path, crds: Path | None = None, name: str = "bed"):
        folder.mkdir(parents=True, exist_ok=True)
        self._server = server = servers.ApiServer(
            folder, tools.find, name=name, disabled_plugins=self.disabled_plugins, calls_out=True
        )
        self.name, self.port, self.url, self.token = name, server.port, server.url, server.token
        self.ca_file, self.write_kubeconfig = server.ca_file, server.write_kubeconfig
        super().__init__(server.kubeconfig, folder)
        self._crds_to_load = crds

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
        self._server.start()
        if self._crds_to_load:
            self.kubectl("apply", "--server-side", "-f", self._crds_to_load)
            self.kubectl("wait", "--for=condition=Established", "--timeout=120s", "crd", "--all")
            self._crds_to_load = None

    def kubeconfig_secret(self, name: str, namespace: str, url: str | None = None) -> dict[str, object]:
        """Return the Secret through which a hub reaches this server, as Cluster API would leave it."""
        config = json.loads(self.kubeconfig.read_text())
        authority = b64encode(self.ca_file.read_bytes()).decode()
        config["clusters"][0]["cluster"] = {
            "server": url or self.url,
            "certificate-authority-data": authority,
        }
        metadata = {"name": name, "namespace": namespace}
        return {
            "apiVersion": "v1",
            "kind": "Secret",
            "metadata": metadata,
            "stringData": {"value": json.dumps(config)},
        }

    def stop(self) -> None:
        """Take the server away, as an outage does. `start` brings it back."""
        self._server.daemon.stop()

    def close(self) -> None:
        """End both processes."""
        super().close()
        self._server.close()
