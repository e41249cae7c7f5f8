"""A running control plane: hand it a delivery, and wait for the verdict."""

from __future__ import annotations

import time
from collections.abc import Callable, Collection, Iterable
from itertools import count

from stackgen.adapters.control_plane.api import Api
from stackgen.adapters.control_plane.flux import Controllers
from stackgen.adapters.control_plane.process import Daemon
from stackgen.adapters.control_plane.servers import ApiServer
from stackgen.base.errors import ExternalError
from stackgen.base.tree import dig
from stackgen.features.rehearse.delivery import MARK, Delivery, unwatched
from stackgen.features.rehearse.direct import apply_scenery
from stackgen.features.rehearse.judge import (
    REQUESTED,
    Look,
    Verdict,
    between_polls,
    judge,
    owner_of,
    with_unanswered,
)
from stackgen.features.rehearse.needs import Need, bare
from stackgen.features.rehearse.operators import Operators
from stackgen.features.rehearse.result import Failure
from stackgen.model.plan import Identity, Object, identify

_APPLIERS = ("kustomize.toolkit.fluxcd.io/v1", "Kustomization"), ("helm.toolkit.fluxcd.io/v2", "HelmRelease")
_WORKLOADS = *(("apps/v1", x) for x in ("Deployment", "StatefulSet", "DaemonSet")), ("batch/v1", "Job")
_PAUSE = 0.2
_GRACE = 4  # seconds for which pods must go on failing; the scheduler's first retries come sooner
_LONG_GRACE = 20  # likewise, where they failed before: Helm may not yet have applied the cure
_STALL = 120  # seconds without any progress, after which waiting is pointless

Progress = Callable[[Delivery, Verdict], None]


class Plane:
    """The servers of one rehearsal. They run until `running` is closed."""

    def __init__(
        self,
        server: ApiServer,
        managers: list[Daemon],
        controllers: Controllers,
        operators: Operators,
        label: str,
    ) -> None:
        self.api = Api(server.client)
        self.operators = operators
        self.kubeconfig = server.kubeconfig
        self.daemons = [server.etcd, server.daemon, *managers, *controllers.daemons.values()]
        self._controllers = controllers
        self._selector = f"{MARK} in ({label},{unwatched(label)})"
        self._suspended: set[Identity] = set()
        self._requests = count(1)

    def keep_running(self) -> None:
        """Goes on standing in for operators, until the process is ended or the kubeconfig is deleted."""
        while self.kubeconfig.exists():
            self.look()
            time.sleep(2)

    def look(self) -> Look:
        """Reads the state of the control plane, and lets the stand-ins for operators act on it."""
        for daemon in self.daemons:
            daemon.require_running()
        api = self.api
        unplaced = api.items("v1", "Pod", fieldSelector="spec.nodeName=")
        self.operators.act(unplaced)
        return Look(
            appliers={
                identify(x): x for kind in _APPLIERS for x in api.items(*kind, labelSelector=self._selector)
            },
            workloads={identify(x): x for kind in _WORKLOADS for x in api.items(*kind)},
            events=api.items("v1", "Event", fieldSelector="reason=FailedCreate"),
            unplaced=unplaced,
        )

    def deliver(self, delivery: Delivery) -> None:
        """Hands Flux a delivery, once it has fetched all its sources."""
        for source in delivery.sources:
            require_accepted(self.api.apply(source))
        for source in delivery.sources:
            self._controllers.daemons["source-controller"].wait_until(lambda x=source: self._is_fetched(x))  # type: ignore[misc]
        require_accepted(self.api.apply(delivery.root))

    def interrupt(self, appliers: Collection[Identity]) -> None:
        """Ends the waits of some appliers, as their timeouts would. Each rests until it is changed."""
        for identity in appliers:
            self.api.patch(_like(identity), {"spec": {"suspend": True}})
            self._suspended.add(identity)
        if appliers:
            self._controllers.restart("kustomize-controller", "helm-controller")

    def settle(
        self, delivery: Delivery, deadline: float, progress: Progress, known: Collection[object] = ()
    ) -> Verdict:
        """Waits until nothing more can happen, or the deadline. `known` has the keys of earlier failures.

        What Flux gives up on is tried again for as long as that helps, since it may only have come too early.
        """
        tried, earlier = set[frozenset[Identity]](), dict[Failure, Identity]()
        while True:
            verdict = self.wait(delivery, deadline, progress, known)
            refusals = {x: at for x, at in verdict.failures.items() if x.kind in ("refused", "not-ready")}
            refused = frozenset(refusals.values())
            if verdict.working or not refused or refused in tried:
                return with_unanswered(verdict, earlier)
            tried.add(refused)
            earlier, known = earlier | refusals, ()  # by now Helm has applied any cure
            self.reconcile(refused)

    def reconcile(self, appliers: Iterable[Identity]) -> None:
        """Asks Flux to reconcile some appliers again, as `flux reconcile --force --reset` does."""
        keys = REQUESTED, "reconcile.fluxcd.io/forceAt", "reconcile.fluxcd.io/resetAt"
        patch = {"metadata": {"annotations": dict.fromkeys(keys, f"rehearsal-{next(self._requests)}")}}
        for identity in appliers:
            self.api.patch(_like(identity), patch)

    def future_refusals(self, delivery: Delivery) -> list[Failure]:
        """Returns a failure for each workload that could not replace a pod, though it may be up now."""
        failures = []
        for workload in (
            x for kind in (*_WORKLOADS[:3], ("batch/v1", "CronJob")) for x in self.api.items(*kind)
        ):
            if (owner := owner_of(workload, delivery)) and (message := self._pod_refusal(workload)):
                failure = Failure(
                    delivery.appliers[owner].addon, "pods-refused", str(identify(workload)), message
                )
                failures += [failure] * ("exceeded quota" not in message)  # a replacement frees its share
        return failures

    def wait(
        self, delivery: Delivery, deadline: float, progress: Progress, known: Collection[object] = ()
    ) -> Verdict:
        """Is like `settle`, but has nothing tried again."""
        state, since, woken = None, time.monotonic(), set[Identity]()
        while True:
            look = self.look()
            self._resume(delivery, look)
            if apply_scenery(self.api, delivery, look):
                look = self.look()
            verdict = judge(delivery, look, self._pod_refusal)
            progress(delivery, verdict)
            self.reconcile(dozing := between_polls(delivery, look, verdict) - woken)
            woken |= dozing
            keys = {failure.key for failure in verdict.failures}
            now = verdict.ready, keys, [x["metadata"]["resourceVersion"] for x in look.workloads.values()]
            if now != state:
                state, since = now, time.monotonic()
            of_pods = [key for key in keys if key[0].startswith("pods-")]
            grace = max((_LONG_GRACE if key in known else _GRACE for key in of_pods), default=0)
            if time.monotonic() > deadline or time.monotonic() - since >= (
                _STALL if verdict.working else grace
            ):
                return verdict
            time.sleep(_PAUSE)

    def _resume(self, delivery: Delivery, look: Look) -> None:
        for identity in [*self._suspended]:
            if (
                dig(look.appliers.get(identity), "metadata", "annotations", MARK)
                == delivery.appliers[identity].stamp
            ):
                self.api.patch(_like(identity), {"spec": {"suspend": None}})
                self._suspended.remove(identity)

    def _is_fetched(self, source: Object) -> bool:
        return bool(dig(self.api.get(source), "status", "artifact"))

    def _pod_refusal(self, workload: Object) -> str | None:
        """Returns why the server would refuse a pod of this workload now."""
        spec, metadata = workload["spec"], workload["metadata"]
        template = dig(spec, "jobTemplate", "spec", "template") or spec["template"]
        claims = [each["metadata"]["name"] for each in spec.get("volumeClaimTemplates", ())]
        volumes = [each for each in template["spec"].get("volumes", ()) if each["name"] not in claims]
        volumes += [{"name": name, "persistentVolumeClaim": {"claimName": name}} for name in claims]
        pod = {
            "metadata": {
                **template.get("metadata", {}),
                "name": f"{metadata['name']}-next",
                "namespace": None,
            },
            "spec": {**template["spec"], "volumes": volumes},
        }
        refusal = self.api.post(f"/api/v1/namespaces/{metadata['namespace']}/pods", pod, dryRun="All")
        return refusal and refusal.removeprefix(f'pods "{metadata["name"]}-next" is forbidden: ')


def _like(identity: Identity) -> Object:
    api_version = next(version for version, kind in _APPLIERS if kind == identity.kind)
    return bare(api_version, Need(*identity[1:]))


def require_accepted(refusal: str | None) -> None:
    if refusal:
        hint = "check that Flux's CRDs belong to its controllers"
        raise ExternalError(f"the rehearsal's own objects are refused: {refusal}", hint=hint)
