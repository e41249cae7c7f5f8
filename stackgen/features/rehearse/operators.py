"""Stand-ins for the operators and providers that don't run: just enough that nothing waits for them."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial

from stackgen.adapters.control_plane.api import Api
from stackgen.adapters.control_plane.kubelet import now
from stackgen.base.tree import dig
from stackgen.deep.content.contents import maps
from stackgen.features.rehearse.delivery import MARK
from stackgen.model.plan import Object, identify
from stackgen.model.pods import conditions_of

_CRDS = "apiextensions.k8s.io/v1", "CustomResourceDefinition"
_ADDRESS = "192.0.2.1"  # reserved for documentation


class Operators:
    """Does its work on each call of `act`, and notes in `faked` what that was."""

    def __init__(self, api: Api, node: str, finalizers: Mapping[tuple[str, str], set[str]]) -> None:
        """`finalizers` are those that the addons' objects come with, by `apiVersion` and kind."""
        self.faked: dict[str, None] = {}
        self._api = api
        self._recent = partial(api.items, resourceVersion="0")  # from the server's cache, which costs less
        self._node = node
        self._finalizers = finalizers
        self._generations: dict[str, int] = {}  # of the CRDs that have been read
        self._pending_kinds: dict[str, tuple[str, str]] = {}  # by CRD

    def act(self, unplaced: list[Object]) -> None:
        self._read_crds()
        for kind in self._pending_kinds.values():
            for data in self._recent(*kind, labelSelector=f"!{MARK}"):
                self._report_ready(data)
        for service in self._recent(
            "apiregistration.k8s.io/v1", "APIService", labelSelector=f"!{_AUTOMATIC}"
        ):
            if service["spec"].get("service"):  # while it is unavailable, no Namespace can be deleted
                self._api.patch(
                    service, {"spec": dict.fromkeys(("service", "caBundle", "insecureSkipTLSVerify"))}
                )
                self.faked[f"{identify(service)} is available, and serves nothing"] = None
        for service in self._recent("v1", "Service"):
            if service["spec"]["type"] == "LoadBalancer" and not dig(service, "status", "loadBalancer"):
                self._api.patch(
                    service, {"status": {"loadBalancer": {"ingress": [{"ip": _ADDRESS}]}}}, "status"
                )
                self.faked[f"The outside address of {identify(service)}"] = None
        for claim in self._recent("v1", "PersistentVolumeClaim"):
            if claim["status"].get("phase") == "Pending" and not claim["spec"].get("volumeName"):
                self._api.post("/api/v1/persistentvolumes", _volume_for(claim))
                self.faked[f"The volume of {identify(claim)}"] = None
        for pod in unplaced:
            self._admit(pod)
        for kind, names in self._finalizers.items():
            for data in self._recent(*kind, whole=False):
                self._finalize(data, names)

    def _read_crds(self) -> None:
        """Switches off conversion webhooks, and notes the kinds whose status starts out as pending."""
        for brief in self._recent(*_CRDS, whole=False):
            uid, generation = brief["metadata"]["uid"], brief["metadata"]["generation"]
            if self._generations.get(uid) == generation or not (crd := self._api.get(brief)):
                continue
            self._generations[uid], spec = generation, crd["spec"]
            kind = spec["names"]["kind"]
            if dig(spec, "conversion", "strategy") == "Webhook":
                self._api.patch(crd, {"spec": {"conversion": {"strategy": "None", "webhook": None}}})
                self.faked[f"{kind} converts between versions without its webhook"] = None
            for version in (version for version in maps(spec["versions"]) if version["served"]):
                if _is_pending(
                    dig(version, "schema", "openAPIV3Schema", "properties", "status", "default"), 1
                ):
                    self._pending_kinds[uid] = f"{spec['group']}/{version['name']}", kind

    def _report_ready(self, data: Object) -> None:
        generation = data["metadata"]["generation"]
        if _is_pending(data.get("status"), generation):
            ready = {
                "type": "Ready",
                "status": "True",
                "reason": "Rehearsed",
                "message": "",
                "lastTransitionTime": now(),
            }
            status = {"status": {"observedGeneration": generation, "conditions": [ready]}}
            if self._api.patch(data, status, "status"):  # its CRD may have no such subresource
                self._api.patch(data, status)
            self.faked[f"The status of every {data['kind']} that no controller here looks after"] = None

    def _finalize(self, data: Object, names: set[str]) -> None:
        held = data["metadata"].get("finalizers", ())
        if "deletionTimestamp" in data["metadata"] and not names.isdisjoint(held):
            self._api.patch(data, {"metadata": {"finalizers": [x for x in held if x not in names]}})
            self.faked[f"The finalizers of {identify(data)} let it go at once"] = None

    def _admit(self, pod: Object) -> None:
        """Does for a pod what another scheduler, or the owner of a scheduling gate, would do."""
        spec, metadata = pod["spec"], pod["metadata"]
        if spec.get("schedulingGates"):
            self._api.patch(pod, {"spec": {"schedulingGates": None}})
            self.faked["Pods' scheduling gates open at once"] = None
        elif spec["schedulerName"] != "default-scheduler":
            binding = {"metadata": {"name": metadata["name"]}, "target": {"kind": "Node", "name": self._node}}
            self._api.post(
                f"/api/v1/namespaces/{metadata['namespace']}/pods/{metadata['name']}/binding", binding
            )
            self.faked[f"The scheduler {spec['schedulerName']} puts every pod on one node"] = None


_AUTOMATIC = "kube-aggregator.kubernetes.io/automanaged"


def _is_pending(status: object, generation: int) -> bool:
    """Tells whether Flux and Helm would wait for an object with this status."""
    if not isinstance(status, dict):
        return False
    ready = dig(conditions_of(status), "Ready", "status")
    return status.get("observedGeneration", generation) != generation or ready not in (None, "True")


def _volume_for(claim: Object) -> Object:
    spec, metadata = claim["spec"], claim["metadata"]
    return {
        "metadata": {"name": f"pvc-{metadata['uid']}"},
        "spec": {
            **{key: spec.get(key) for key in ("accessModes", "storageClassName", "volumeMode")},
            "capacity": spec["resources"]["requests"],
            "claimRef": {key: metadata[key] for key in ("namespace", "name", "uid")},
            "csi": {"driver": "rehearsal.stackgen", "volumeHandle": metadata["uid"]},
        },
    }
