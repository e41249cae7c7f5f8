"""A running control plane: start it, hand it a delivery, and wait for the verdict."""

from __future__ import annotations

import time
from collections.abc import Callable, Collection, Iterable
from contextlib import ExitStack
from functools import partial
from itertools import count

from stackgen.adapters.control_plane.api import Api
from stackgen.adapters.control_plane.flux import Controllers
from stackgen.adapters.control_plane.kubelet import Kubelet
from stackgen.adapters.control_plane.process import scratch_folder
from stackgen.adapters.control_plane.servers import ApiServer
from stackgen.adapters.tools.flux import Flux
from stackgen.adapters.tools.kubernetes import Kubernetes
from stackgen.base.errors import ExternalError, InputError
from stackgen.base.tree import dig, locate
from stackgen.deep.content.contents import is_crd
from stackgen.features.rehearse.delivery import MARK, NAMESPACE, Delivery
from stackgen.features.rehearse.judge import REQUESTED, Look, Verdict, between_polls, judge, owner_of
from stackgen.features.rehearse.needs import Need, bare
from stackgen.features.rehearse.operators import Operators
from stackgen.features.rehearse.result import Failure
from stackgen.features.rehearse.surroundings import Surroundings
from stackgen.model.plan import Identity, Object, identify
from stackgen.model.pods import conditions_of

_APPLIERS = ("kustomize.toolkit.fluxcd.io/v1", "Kustomization"), ("helm.toolkit.fluxcd.io/v2", "HelmRelease")
_WORKLOADS = *(("apps/v1", x) for x in ("Deployment", "StatefulSet", "DaemonSet")), ("batch/v1", "Job")
# Flux goes through the retry delay for each new object, once it has added its finalizer.
_SOONER = ("--requeue-dependency=1s", "--min-retry-delay=100ms")
_CANCELLING = "--feature-gates=CancelHealthCheckOnNewRevision=true"  # from Flux 2.8, on a request too
_PAUSE = 0.4
_GRACE = 4  # seconds for which pods must go on failing; the scheduler's first retries come sooner
_LONG_GRACE = 20  # likewise, where they failed before: Helm may not yet have applied the cure
_STALL = 120  # seconds without any progress, after which waiting is pointless

Progress = Callable[[Delivery, Verdict], None]


class Plane:
    """The servers of one rehearsal. They run until `running` is closed."""

    def __init__(self, server: ApiServer, controllers: Controllers, operators: Operators, label: str) -> None:
        self.api = Api(server.client)
        self.operators = operators
        self.kubeconfig = server.kubeconfig
        self.daemons = [server.etcd, server.daemon, *controllers.daemons.values()]
        self._controllers = controllers
        self._selector = f"{MARK}={label}"
        self._suspended: set[Identity] = set()
        self._requests = count(1)

    @classmethod
    def start(
        cls, running: ExitStack, kubernetes: Kubernetes, flux: Flux, surroundings: Surroundings, label: str
    ) -> Plane:
        folder = running.enter_context(scratch_folder())
        server = ApiServer(folder, kubernetes.program, services=surroundings.services)
        running.callback(server.close)
        server.start()
        for manager in (managers := server.managers()):
            running.callback(manager.stop)
            manager.start()
        api = Api(server.client)
        _furnish(api, server, [bare("v1", Need("Namespace", "", NAMESPACE)), *flux.crds()])
        for node in surroundings.nodes:
            if refusal := api.post("/api/v1/nodes", node):
                raise InputError(f"the server refuses a node: {refusal}", hint="correct `rehearsal.nodes`")
        _furnish(api, server, surroundings.objects)
        running.enter_context(Kubelet(server.client))
        shared = [f"--watch-label-selector={MARK}={label}", "--concurrent=20", *_SOONER]
        flags = {
            "source-controller": shared,
            "kustomize-controller": [*shared, "--no-remote-bases", _CANCELLING],
            "helm-controller": [*shared, "--feature-gates=DisableChartDigestTracking=true"],
        }
        controllers = running.enter_context(Controllers(flux.folder, server.kubeconfig, folder, flags))
        managers[0].wait_until(lambda: api.get(bare("v1", Need("ServiceAccount", "default", "default"))))
        plane = cls(server, controllers, Operators(api, surroundings.nodes[0]["metadata"]["name"]), label)
        plane.daemons += managers
        return plane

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
            _require(self.api.apply(source))
        for source in delivery.sources:
            self._controllers.daemons["source-controller"].wait_until(lambda x=source: self._is_fetched(x))  # type: ignore[misc]
        _require(self.api.apply(delivery.root))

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
        tried: set[frozenset[Identity]] = set()
        while True:
            verdict = self._wait(delivery, deadline, progress, known)
            refused = frozenset(
                at for x, at in verdict.failures.items() if x.kind in ("refused", "not-ready")
            )
            if verdict.working or not refused or refused in tried:
                return verdict
            tried.add(refused)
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

    def _wait(
        self, delivery: Delivery, deadline: float, progress: Progress, known: Collection[object]
    ) -> Verdict:
        state, since, woken = None, time.monotonic(), set[Identity]()
        while True:
            look = self.look()
            self._resume(delivery, look)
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


def _require(refusal: str | None) -> None:
    if refusal:
        hint = "check that Flux's CRDs belong to its controllers"
        raise ExternalError(f"the rehearsal's own objects are refused: {refusal}", hint=hint)


def _furnish(api: Api, server: ApiServer, objects: list[Object]) -> None:
    """Applies objects in order, each in a Namespace that exists, and waits until their CRDs are served."""

    def is_established(crd: Object) -> bool:
        conditions = conditions_of(dig(api.get(crd), "status") or {})
        return bool(dig(conditions, "Established", "status") == "True")

    def wait_for(crds: list[Object]) -> None:
        while crds:
            server.daemon.wait_until(partial(is_established, crds.pop()))

    pending: list[Object] = []
    for data in objects:
        if is_crd(data):
            pending.append(data)
        else:
            wait_for(pending)
        if namespace := identify(data).namespace:
            api.post("/api/v1/namespaces", {"metadata": {"name": namespace}})
        if refusal := api.apply(data):
            hint = "correct it, or declare one that will do under `rehearsal.objects`"
            raise InputError(f"the server refuses {identify(data)}: {refusal}", locate(data), hint)
    wait_for(pending)
