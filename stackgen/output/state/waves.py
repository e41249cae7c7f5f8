"""What a cluster's state says under `rollout.scope: fleet`, for steps that read only the output."""

from __future__ import annotations

from fnmatch import fnmatchcase

from stackgen.model.fleet import Fleet
from stackgen.model.inputs.rollout import wave_of
from stackgen.model.plan import AddonPlan, ClusterPlan
from stackgen.output.state.cluster_state import AddonState, ClusterState


def with_wave(state: ClusterState, plan: ClusterPlan, fleet: Fleet) -> ClusterState:
    """Returns the state with the cluster's wave, its immediate addons and their `maxMinorStep`."""
    if not fleet.rollout.is_staged or not (wave := wave_of(fleet.rollout.fleet_waves, plan.cluster.labels)):
        return state
    addons = {name: _marked(addon, plan.addons[name], fleet) for name, addon in state["addons"].items()}
    state = {**state, "wave": wave.name, "addons": addons}
    return {**state, "oci": True} if fleet.repository.oci else state


def _marked(facts: AddonState, addon: AddonPlan, fleet: Fleet) -> AddonState:
    parts = {"": addon, **addon.charts}
    if steps := {name: step for name, x in parts.items() if (step := x.spec.max_minor_step) is not None}:
        facts = {**facts, "maxMinorSteps": steps}
    return {**facts, "immediate": True} if _is_immediate(addon, fleet) else facts


def _is_immediate(addon: AddonPlan, fleet: Fleet) -> bool:
    if (globs := fleet.rollout.immediate) is None:
        return not addon.stack and fleet.tenant_of(addon.mark.file) is not None
    names = addon.name, addon.instance_of or addon.name
    return not addon.serves and any(fnmatchcase(name, glob) for glob in globs for name in names)
