"""The simulated kubelets of `stackgen rehearse`, with faults on demand."""

from typing import Literal

import httpx

from stackgen.adapters.control_plane.kubelet import Kubelet, new_conditions, now
from stackgen.model.plan import Object

Fault = Literal["ImagePullBackOff", "CrashLoopBackOff"]


class FaultyKubelet(Kubelet):
    def __init__(self, client: httpx.Client):
        super().__init__(client)
        self._faults: dict[str, Fault] = {}
        self._lost: set[str] = set()

    def break_image(self, image: str, fault: Fault) -> None:
        """Make every container of this image fail, now and from now on."""
        self._faults[image] = fault
        self.sync_all()

    def lose_node(self, name: str) -> None:
        """Stop reporting on a node's pods, and mark them as the node lifecycle controller would."""
        self._lost.add(name)
        self.sync_all()

    def mend(self) -> None:
        """End every fault."""
        self._faults.clear()
        self._lost.clear()
        self.sync_all()

    def sync(self, pod: Object) -> None:
        if pod["spec"].get("nodeName") in self._lost:
            self.report(pod, {"conditions": new_conditions(pod, {"Ready": False})})
        else:
            super().sync(pod)

    def report(self, pod: Object, status: Object) -> bool:
        reported = super().report(pod, status)
        for container in status.get("containerStatuses", ()) if reported else ():
            if waiting := container["state"].get("waiting"):
                self._warn(pod, waiting)
        return reported

    def container_status(self, spec: Object, known: Object, ends: bool) -> Object:
        if not (fault := self._faults.get(spec["image"])):
            return super().container_status(spec, known, ends)
        if known and known["state"].get("waiting", {}).get("reason") == fault:
            return known
        status = {**(known or super().container_status(spec, {}, ends)), "ready": False, "started": False}
        message = f'Back-off pulling image "{spec["image"]}"'
        if fault == "CrashLoopBackOff":
            message = f"back-off 10s restarting failed container={spec['name']}"
            status["restartCount"] += 1
            status["lastState"] = {"terminated": {"exitCode": 1, "reason": "Error", "finishedAt": now()}}
        return {**status, "state": {"waiting": {"reason": fault, "message": message}}}

    def _warn(self, pod: Object, waiting: Object) -> None:
        place = {key: pod["metadata"][key] for key in ("name", "namespace", "uid")}
        event = {
            "metadata": {"generateName": f"{place['name']}."},
            "involvedObject": {"kind": "Pod", **place},
            "type": "Warning",
            "reason": "Failed" if waiting["reason"] == "ImagePullBackOff" else "BackOff",
            "message": waiting["message"],
            "lastTimestamp": now(),
        }
        self._client.post(f"/api/v1/namespaces/{place['namespace']}/events", json=event)
