"""Simulated nodes. No container runs: each pod gets the status that a kubelet would give it."""

import json
import threading
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any, Literal, Self

import httpx

Object = dict[str, Any]
Fault = Literal["ImagePullBackOff", "CrashLoopBackOff"]

_CAPACITY = {"cpu": "64", "memory": "256Gi", "ephemeral-storage": "1Ti", "pods": "10000"}
_MERGE = {"Content-Type": "application/strategic-merge-patch+json"}
_WATCH_SECONDS = 1  # It is also how long the end of the `with` block may take.


class Kubelet:
    """Plays the kubelet of all `nodes` for the length of a `with` block. Pods start at once, or fail to."""

    def __init__(self, client: httpx.Client, nodes: Sequence[str]):
        self._client = client
        self._nodes = nodes
        self._faults: dict[str, Fault] = {}
        self._lost: set[str] = set()
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._follow, daemon=True)

    def __enter__(self) -> Self:
        for name in self._nodes:
            self._client.post("/api/v1/nodes", json=_node(name)).raise_for_status()
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        self._thread.join()

    def break_image(self, image: str, fault: Fault) -> None:
        """Make every container of this image fail, now and from now on."""
        self._faults[image] = fault
        self._sync_all()

    def lose_node(self, name: str) -> None:
        """Stop reporting on a node's pods, and mark them as the node lifecycle controller would."""
        self._lost.add(name)
        self._sync_all()

    def mend(self) -> None:
        """End every fault."""
        self._faults.clear()
        self._lost.clear()
        self._sync_all()

    def _follow(self) -> None:
        version = None
        while not self._stop.is_set():
            try:
                version = self._watch(version or self._sync_all())
            except httpx.HTTPError:
                version = None
                self._stop.wait(_WATCH_SECONDS)

    def _watch(self, version: str) -> str | None:
        """Act on each change of a pod for a while. Return where to go on, or None to list them again."""
        query = {"watch": "1", "resourceVersion": version, "timeoutSeconds": _WATCH_SECONDS}
        with self._client.stream("GET", "/api/v1/pods", params=query) as response:
            for event in map(json.loads, response.raise_for_status().iter_lines()):
                if event["type"] == "ERROR":
                    return None
                version = event["object"]["metadata"]["resourceVersion"]
                if event["type"] != "DELETED":
                    self._sync(event["object"])
        return version

    def _sync_all(self) -> str:
        listed = self._client.get("/api/v1/pods").raise_for_status().json()
        for pod in listed["items"]:
            self._sync(pod)
        return listed["metadata"]["resourceVersion"]

    def _sync(self, pod: Object) -> None:
        metadata, node = pod["metadata"], pod["spec"].get("nodeName")
        path = f"/api/v1/namespaces/{metadata['namespace']}/pods/{metadata['name']}"
        if node not in self._nodes:
            return
        if node in self._lost:
            status = {"conditions": _conditions(pod, {"Ready": False})}
        elif "deletionTimestamp" in metadata:
            options = {"gracePeriodSeconds": 0, "preconditions": {"uid": metadata["uid"]}}
            self._client.request("DELETE", path, json=options)
            return
        else:
            status = _status(pod, self._faults)
        if not any(status.values()):
            return
        # A pod that has changed meanwhile is refused, and comes by again in the watch.
        patch = {"metadata": {"resourceVersion": metadata["resourceVersion"]}, "status": status}
        if self._client.patch(f"{path}/status", json=patch, headers=_MERGE).is_success:
            for container in status.get("containerStatuses", ()):
                self._warn(pod, container["state"].get("waiting"))

    def _warn(self, pod: Object, waiting: Object | None) -> None:
        if not waiting:
            return
        place = {key: pod["metadata"][key] for key in ("name", "namespace", "uid")}
        event = {
            "metadata": {"generateName": f"{place['name']}."},
            "involvedObject": {"kind": "Pod", **place},
            "type": "Warning",
            "reason": "Failed" if waiting["reason"] == "ImagePullBackOff" else "BackOff",
            "message": waiting["message"],
            "lastTimestamp": _now(),
        }
        self._client.post(f"/api/v1/namespaces/{place['namespace']}/events", json=event)


def _now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def _node(name: str) -> Object:
    labels = {"kubernetes.io/hostname": name, "kubernetes.io/os": "linux", "kubernetes.io/arch": "amd64"}
    ready = {"type": "Ready", "status": "True", "reason": "KubeletReady"}
    status = {"capacity": _CAPACITY, "allocatable": _CAPACITY, "conditions": [ready]}
    return {"metadata": {"name": name, "labels": labels}, "status": status}


def _conditions(pod: Object, wanted: dict[str, bool]) -> list[Object]:
    """Return those of the conditions that a pod does not have yet."""
    present = {each["type"]: each["status"] for each in pod["status"].get("conditions", ())}
    return [
        {"type": name, "status": str(value), "lastTransitionTime": _now()}
        for name, value in wanted.items()
        if present.get(name) != str(value)
    ]


def _status(pod: Object, faults: dict[str, Fault]) -> Object:
    """Return what should change in a pod's status, which is nothing once it shows its containers' fate."""
    spec, status = pod["spec"], pod["status"]
    known = {each["name"]: each for each in status.get("containerStatuses", ())}
    ends = spec["restartPolicy"] != "Always"
    containers = [
        _container(each, known.get(each["name"], {}), faults.get(each["image"]), ends)
        for each in spec["containers"]
    ]
    ready = all(each["ready"] for each in containers)
    conditions = _conditions(pod, {"Initialized": True, "ContainersReady": ready, "Ready": ready})
    if not conditions and containers == list(known.values()):
        return {}
    started = all(each["started"] or each["lastState"] for each in containers)
    done = all("terminated" in each["state"] for each in containers)
    return {
        "phase": "Succeeded" if done else "Running" if started else "Pending",
        "startTime": status.get("startTime") or _now(),
        **({"conditions": conditions} if conditions else {}),
        "containerStatuses": containers,
    }


def _container(spec: Object, known: Object, fault: Fault | None, ends: bool) -> Object:
    if known and known["state"].get("waiting", {}).get("reason") == fault:
        return known
    last, restarts = known.get("lastState", {}), known.get("restartCount", 0)
    if fault == "ImagePullBackOff":
        state = {"waiting": {"reason": fault, "message": f'Back-off pulling image "{spec["image"]}"'}}
    elif fault:
        message = f"back-off 10s restarting failed container={spec['name']}"
        state, restarts = {"waiting": {"reason": fault, "message": message}}, restarts + 1
        last = {"terminated": {"exitCode": 1, "reason": "Error", "finishedAt": _now()}}
    elif ends:
        state = {"terminated": {"exitCode": 0, "reason": "Completed", "finishedAt": _now()}}
    else:
        state = {"running": {"startedAt": _now()}}
    running = "running" in state
    identity = {"name": spec["name"], "image": spec["image"], "imageID": "", "restartCount": restarts}
    return {**identity, "ready": running, "started": running, "state": state, "lastState": last}
