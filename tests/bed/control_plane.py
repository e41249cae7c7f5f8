"""A control plane on which workloads come up, drain and fail. Only the nodes are simulated."""

from contextlib import ExitStack
from pathlib import Path
from typing import Self

from tests.bed import process, tools
from tests.bed.apiserver import ApiServer
from tests.bed.kubelet import Kubelet

NODES = ("node-1", "node-2", "node-3")
_ALONE = ("--secure-port=0", "--leader-elect=false")  # They listen on nothing.
_UNTHROTTLED = ("--kube-api-qps=500", "--kube-api-burst=500")


class ControlPlane(ApiServer):
    """An API server with the real controller manager and scheduler, and a `kubelet` for its nodes."""

    # Nothing lifts a new node's taints, and a webhook's pods run no program that could answer.
    disabled_plugins = ("TaintNodesByCondition", "MutatingAdmissionWebhook", "ValidatingAdmissionWebhook")

    def __init__(self, folder: Path, crds: Path | None = None, name: str = "bed"):
        super().__init__(folder, crds, name)
        # Without the node lifecycle controller, nodes need no heartbeat.
        managing = ["--controllers=*,-node-lifecycle-controller", f"--root-ca-file={self.ca_file}"]
        self._daemons = [
            process.Daemon(
                [tools.find(program), f"--kubeconfig={self.kubeconfig}", *_ALONE, *_UNTHROTTLED, *flags],
                folder / f"{program}.log",
            )
            for program, flags in {"kube-controller-manager": managing, "kube-scheduler": []}.items()
        ]
        self._running = ExitStack()

    def __enter__(self) -> Self:
        super().__enter__()
        try:
            for daemon in self._daemons:
                self._running.callback(daemon.stop)
                daemon.start()
            self.kubelet = self._running.enter_context(Kubelet(self.client, NODES))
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
