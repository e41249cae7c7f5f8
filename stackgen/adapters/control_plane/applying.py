"""Apply many objects to a control plane of our own, each after what it may need."""

from __future__ import annotations

import time
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from stackgen.adapters.control_plane.api import MANAGER, Api
from stackgen.base.tree import dig
from stackgen.model.kubernetes_apis import served_kinds
from stackgen.model.plan import Object
from stackgen.model.pods import conditions_of

_CRD = "CustomResourceDefinition"
_STAGES = {_CRD: 0, "Namespace": 0} | dict.fromkeys(
    ("Pod", "Job", "Deployment", "StatefulSet", "DaemonSet", "ReplicaSet"), 2
)
_SERVED_SECONDS = 60


def apply_all(api: Api, objects: Iterable[Object], manager: str = MANAGER) -> tuple[Object, str] | None:
    """Applies CRDs and Namespaces, then the rest, and workloads last. Returns the first refusal."""
    stages: dict[int, list[Object]] = {}
    for data in objects:
        stages.setdefault(_STAGES.get(data["kind"], 1), []).append(data)
    with ThreadPoolExecutor(4) as pool:
        for _, stage in sorted(stages.items()):
            for step in (partial(_apply, api, manager), partial(_wait_until_served, api)):
                for data, refusal in zip(stage, pool.map(step, stage), strict=True):
                    if refusal:
                        return data, refusal
    return None


def _apply(api: Api, manager: str, data: Object) -> str | None:
    """Applies an object, or else creates it: that drops unknown fields, as Helm 3 and Flux do."""
    refusal = api.apply(data, manager)
    is_created = refusal and api.serves(data["apiVersion"], data["kind"]) and not api.create(data)
    return None if is_created else refusal


def _wait_until_served(api: Api, data: Object) -> str | None:
    if data["kind"] != _CRD:
        return None
    deadline = time.monotonic() + _SERVED_SECONDS
    while not all(api.serves(*kind) for kind in served_kinds(data)):
        names = conditions_of(dig(api.get(data), "status") or {}).get("NamesAccepted", {})
        if names.get("status") == "False":
            return str(names["message"])
        if time.monotonic() > deadline:
            return "it is not established"
        time.sleep(0.05)
    return None
