"""A control plane on which workloads come up, drain and fail. Only the nodes are simulated."""

from contextlib import ExitStack
from pathlib import Path
from typing import Self

from stackgen.adapters.control_plane.kubelet import ready_node
from stackgen.adapters.control_plane.servers import SIMULATED
from tests.bed.apiserver import ApiServer
from tests.bed.kubelet import FaultyKubelet

NODES = ("node-1", "node-2", "node-3")


class ControlPlane(ApiServer):
    """An API server with the real controller manager and scheduler, and a `kubelet` for its nodes."""

    disabled_plugins = SIMULATED

    def __init__(self, folder: Path, crds: Path | None = None, name: str = "bed"):
        super().__init__(folder, crds, name)
        self._daemons = self._server.managers()
        self._running = ExitStack()

    def __enter__(self) -> Self:
        super().__enter__()
        try:
            for daemon in self._daemons:
                self._running.callback(daemon.stop)
                daemon.start()
            for name in NODES:
                self.client.post("/api/v1/nodes", json=ready_node(name)).raise_for_status()
            self.kubelet = self._running.enter_context(FaultyKubelet(self.client))
            account = "/api/v1/namespaces/default/serviceaccounts/default"
            self._daemons[0].wait_until(lambda: self.client.get(account).is_success)
        except BaseException:
            self.close()
            raise
        return self

    def close(self) -> None:
        self._running.close()
        super().close()

    def drain(self, *nodes: str) -> None:
        """Cordon nodes and evict their pods, as an administrator does."""
        self.kubectl("drain", *nodes, "--ignore-daemonsets", "--timeout=2m")

    def uncordon(self) -> None:
        for node in NODES:
            self.patch("Node", node, None, {"spec": {"unschedulable": None}})
