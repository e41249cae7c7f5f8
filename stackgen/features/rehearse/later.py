"""Have the pods made now that a cluster would make only later, so that quotas and the scheduler see them."""

from __future__ import annotations

import time
from collections.abc import Iterable

from stackgen.adapters.control_plane.api import Api
from stackgen.base.tree import dig
from stackgen.deep.content.contents import Item
from stackgen.features.rehearse.delivery import Delivery
from stackgen.features.rehearse.judge import belongs
from stackgen.features.rehearse.needs import Need, bare, pod_spec
from stackgen.features.rehearse.objects import Objects
from stackgen.features.rehearse.result import Failure
from stackgen.model.plan import Identity, Object, identify

_CRON, _SCALER = ("batch", "CronJob"), ("autoscaling", "HorizontalPodAutoscaler")
_WORKLOADS = tuple(("apps", kind) for kind in ("Deployment", "StatefulSet", "DaemonSet"))
_NOTICE_SECONDS = 3


def due_in_change(old: Objects, new: Objects) -> list[Item]:
    """Returns the objects whose next pods differ from the present ones, or meet another quota."""
    edits = new.unlike(old)
    rationed = {item.identity().namespace for item in edits if item.kind == ("", "ResourceQuota")}
    edited = {item.identity() for item in edits}
    return [
        item
        for key, item in new.by_identity.items()
        if (key in edited and (item.kind in (_CRON, _SCALER) or (key in old.by_identity and _lags(item))))
        or (key.namespace in rationed and item.kind in (_CRON, *_WORKLOADS))
    ]


def due_in_base(old: Objects, new: Objects) -> list[Item]:
    """Returns the base's autoscalers, and those of its CronJobs that are run after the change too."""
    later = {item.identity() for item in due_in_change(old, new)}
    return [
        x for key, x in old.by_identity.items() if x.kind == _SCALER or (x.kind == _CRON and key in later)
    ]


class Later:
    """Brings pods forward on one side. Its Jobs count as objects of the delivery."""

    def __init__(self, api: Api, delivery: Delivery) -> None:
        self.has_acted = False
        self.subjects: dict[str, str] = {}  # by Job, its CronJob
        self.refusals: list[Failure] = []  # of Jobs
        self._api = api
        self._delivery = delivery
        self._jobs: list[Object] = []

    def bring_forward(self, items: Iterable[Item]) -> None:
        for item in items:
            if not (live := self._live(item.data["apiVersion"], item.identity())):
                continue
            if item.kind == _CRON:
                self._run(live)
            elif item.kind == _SCALER:
                self._scale(live)
            elif dig(live, "spec", "updateStrategy", "rollingUpdate", "partition"):
                self._patch(live, {"updateStrategy": {"rollingUpdate": {"partition": 0}}})
            else:
                self._evict(live)

    def remove_jobs(self) -> None:
        for job in self._jobs:
            self._api.delete(job)

    def _live(self, api_version: str, identity: Identity) -> Object | None:
        like = bare(api_version, Need(*identity[1:]))
        return self._api.get(like) if self._api.serves(api_version, identity.kind) else None

    def _patch(self, live: Object, spec: Object) -> None:
        self._api.patch(live, {"spec": spec})
        self.has_acted = True

    def _run(self, cron: Object) -> None:
        identity = identify(cron)
        job = bare("batch/v1", Need("Job", identity.namespace, f"{identity.name}-next"))
        job["spec"] = {"template": cron["spec"]["jobTemplate"]["spec"]["template"]}
        if cron["spec"].get("suspend"):
            return
        owner = self._delivery.owners[identity]
        if refusal := self._api.create(job):
            self.refusals.append(
                Failure(self._delivery.appliers[owner].addon, "pods-refused", str(identity), refusal)
            )
        else:
            self._delivery.owners[identify(job)] = owner
            self.subjects[str(identify(job))], self.has_acted = str(identity), True
            self._jobs.append(job)

    def _scale(self, scaler: Object) -> None:
        target, fewest = scaler["spec"]["scaleTargetRef"], scaler["spec"].get("minReplicas", 1)
        identity = Identity("apps", target["kind"], scaler["metadata"]["namespace"], target["name"])
        live = self._live("apps/v1", identity)
        if live and live["spec"].get("replicas", 0) not in (0, fewest):  # an autoscaler leaves zero alone
            self._patch(live, {"replicas": fewest})

    def _evict(self, workload: Object) -> None:
        """Deletes one pod, and waits until the workload's controller has noticed."""
        identity = identify(workload)
        for pod in self._api.items("v1", "Pod", fieldSelector=f"metadata.namespace={identity.namespace}"):
            if any(
                belongs(x, identity.namespace, identity) for x in pod["metadata"].get("ownerReferences", ())
            ):
                self._api.delete(pod)
                self.has_acted, deadline = True, time.monotonic() + _NOTICE_SECONDS
                while self._api.get(workload) == workload and time.monotonic() < deadline:
                    time.sleep(0.05)
                return


def _lags(item: Item) -> bool:
    """Tells whether a workload leaves some of its pods as they are when its template changes."""
    strategy = dig(item.data, "spec", "updateStrategy")
    is_held = dig(strategy, "type") == "OnDelete" or dig(strategy, "rollingUpdate", "partition")
    return bool(pod_spec(item) and is_held)
