"""Simulated kubelets. No container runs: each pod gets the status that a kubelet would give it."""

from __future__ import annotations

import json
import threading
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from typing import Self

import httpx

from stackgen.model.plan import Object

_CAPACITY = {"cpu": "64", "memory": "256Gi", "ephemeral-storage": "1Ti", "pods": "10000"}
_MERGE = {"Content-Type": "application/strategic-merge-patch+json"}
_WATCH_SECONDS = 1


def ready_node(
    name: str,
    labels: Mapping[str, str] = {},
    taints: list[Object] | None = None,
    capacity: Mapping[str, str] = {},
) -> Object:
    """Returns a large Linux node, with the status that it is to be created with."""
    usual = {"kubernetes.io/hostname": name, "kubernetes.io/os": "linux", "kubernetes.io/arch": "amd64"}
    ready, room = {"type": "Ready", "status": "True", "reason": "KubeletReady"}, {**_CAPACITY, **capacity}
    return {
        "metadata": {"name": name, "labels": {**usual, **labels}},
        "spec": {"taints": taints or []},
        "status": {"capacity": room, "allocatable": room, "conditions": [ready]},
    }


class Kubelet:
    """Plays the kubelet of every node for the length of a `with` block. Pods start, and end, at once.

    A pod's conditions are dated back by `head_start`, which spares the wait for `minReadySeconds`.
    """

    def __init__(self, client: httpx.Client, head_start: timedelta = timedelta()) -> None:
        self._client = client
        self._head_start = head_start
        self._stop = threading.Event()

    def __enter__(self) -> Self:
        threading.Thread(target=self._follow, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()

    def _follow(self) -> None:
        version = None
        while not self._stop.is_set():
            try:
                version = self._watch(version or self.sync_all())
            except (httpx.HTTPError, RuntimeError):  # the latter from a client that has been closed
                version = None
                self._stop.wait(_WATCH_SECONDS)

    def _watch(self, version: str) -> str | None:
        """Acts on each change of a pod for a while. Returns where to go on, or None to list them again."""
        query = {"watch": "1", "resourceVersion": version, "timeoutSeconds": str(_WATCH_SECONDS)}
        with self._client.stream("GET", "/api/v1/pods", params=query) as response:
            for event in map(json.loads, response.raise_for_status().iter_lines()):
                if event["type"] == "ERROR":
                    return None
                version = event["object"]["metadata"]["resourceVersion"]
                if event["type"] != "DELETED":
                    self.sync(event["object"])
        return version

    def sync_all(self) -> str:
        """Acts on every pod, and returns the version of the list."""
        listed = self._client.get("/api/v1/pods").raise_for_status().json()
        for pod in listed["items"]:
            self.sync(pod)
        return str(listed["metadata"]["resourceVersion"])

    def sync(self, pod: Object) -> None:
        if not pod["spec"].get("nodeName"):
            return
        if "deletionTimestamp" in pod["metadata"]:
            options = {"gracePeriodSeconds": 0, "preconditions": {"uid": pod["metadata"]["uid"]}}
            self._client.request("DELETE", _path(pod), json=options)
        else:
            self.report(pod, self._status(pod))

    def report(self, pod: Object, status: Object) -> bool:
        """Merges a status into a pod's. One that has changed meanwhile is refused, and comes by again."""
        if not any(status.values()):
            return False
        patch = {"metadata": {"resourceVersion": pod["metadata"]["resourceVersion"]}, "status": status}
        return self._client.patch(f"{_path(pod)}/status", json=patch, headers=_MERGE).is_success

    def container_status(self, spec: Object, known: Object, ends: bool) -> Object:
        """Returns the status of a container, which runs or, if its pod `ends`, has completed."""
        if known and "waiting" not in known["state"]:
            return known
        done = {"terminated": {"exitCode": 0, "reason": "Completed", "finishedAt": now()}}
        return {
            "name": spec["name"],
            "image": spec["image"],
            "imageID": "",
            "restartCount": known.get("restartCount", 0),
            "ready": not ends,
            "started": not ends,
            "state": done if ends else {"running": {"startedAt": now()}},
            "lastState": known.get("lastState", {}),
        }

    def _status(self, pod: Object) -> Object:
        """Returns what should change in a pod's status, which is nothing once it is up to date."""
        spec, status = pod["spec"], pod["status"]
        known = {each["name"]: each for each in status.get("containerStatuses", ())}
        ends = spec["restartPolicy"] != "Always"
        containers = [self.container_status(x, known.get(x["name"], {}), ends) for x in spec["containers"]]
        ready = all(each["ready"] for each in containers)
        wanted = {"Initialized": True, "ContainersReady": ready, "Ready": ready}
        conditions = new_conditions(pod, wanted, self._head_start)
        if not conditions and containers == list(known.values()):
            return {}
        started = all(each["started"] or each["lastState"] for each in containers)
        done = all("terminated" in each["state"] for each in containers)
        return {
            "phase": "Succeeded" if done else "Running" if started else "Pending",
            "startTime": status.get("startTime") or now(),
            **({"conditions": conditions} if conditions else {}),
            "containerStatuses": containers,
        }


def now(less: timedelta = timedelta()) -> str:
    return (datetime.now(UTC) - less).strftime("%Y-%m-%dT%H:%M:%SZ")


def new_conditions(pod: Object, wanted: dict[str, bool], age: timedelta = timedelta()) -> list[Object]:
    """Returns those of the conditions that a pod does not have yet."""
    present = {each["type"]: each["status"] for each in pod["status"].get("conditions", ())}
    return [
        {"type": name, "status": str(value), "lastTransitionTime": now(age)}
        for name, value in wanted.items()
        if present.get(name) != str(value)
    ]


def _path(pod: Object) -> str:
    return f"/api/v1/namespaces/{pod['metadata']['namespace']}/pods/{pod['metadata']['name']}"
