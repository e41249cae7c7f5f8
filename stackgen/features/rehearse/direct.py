"""Do kustomize-controller's work for the scenery, which takes a fraction of its time.

Each such addon keeps a Kustomization, which Flux doesn't watch. So others can wait for it as for any.
"""

from __future__ import annotations

from stackgen.adapters.control_plane.api import Api
from stackgen.adapters.control_plane.applying import apply_all
from stackgen.adapters.control_plane.kubelet import now
from stackgen.base.tree import dig
from stackgen.features.rehearse.delivery import ROOT, Delivery
from stackgen.features.rehearse.judge import REQUESTED, Look, has_arrived, readiness
from stackgen.model.plan import Identity, Object


def apply_scenery(api: Api, delivery: Delivery, look: Look) -> bool:
    """Applies each addon of the scenery whose turn has come, and tells whether there was any."""
    states = {x: readiness(delivery, look, x).status for x in delivery.appliers}

    def is_due(identity: Identity) -> bool:
        is_pending = states[identity] == "Unknown" and has_arrived(delivery, look, identity)
        needs = (ROOT, *delivery.appliers[identity].needs)
        return is_pending and all(states.get(x, "True") == "True" for x in needs)

    has_applied = False
    while identity := next(filter(is_due, delivery.scenery), None):
        live = look.appliers[identity]
        # With a manager each, one addon's bare Namespace leaves another's labels alone.
        status = _status(live, apply_all(api, delivery.scenery[identity], f"addon-{identity.name}"))
        api.patch(live, {"status": status}, "status")
        states[identity], has_applied = status["conditions"][0]["status"], True
    return has_applied


def _status(live: Object, refused: tuple[Object, str] | None) -> Object:
    generation = live["metadata"]["generation"]
    ready = {"type": "Ready", "status": "True", "reason": "ReconciliationSucceeded", "message": ""}
    if refused:
        data, words = refused
        message = f"{data['kind']}/{data['metadata']['name']} could not be applied: {words}"
        ready |= {"status": "False", "reason": "ReconciliationFailed", "message": message}
    return {
        "observedGeneration": generation,
        "lastHandledReconcileAt": dig(live, "metadata", "annotations", REQUESTED),
        "conditions": [{**ready, "observedGeneration": generation, "lastTransitionTime": now()}],
    }
