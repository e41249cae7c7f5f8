"""A new state in place of one that is lost, damaged, or no longer fits the output."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from stackgen.base.errors import InputError
from stackgen.features.rollout.fleet.stops import losses
from stackgen.model.fleet import Fleet
from stackgen.model.fleet_rollout import ADOPTED, FleetRollout
from stackgen.model.loss import ConsentStatus
from stackgen.output.guard.consent import require_consent
from stackgen.output.staged.adoption import adopt
from stackgen.output.staged.roster import known_of
from stackgen.output.staged.state_file import DamagedStateError, parse_state
from stackgen.output.staged.store import Store


def fresh_state(store: Store, fleet: Fleet, allowed: Sequence[str]) -> FleetRollout:
    """Returns a state in which each cluster keeps what its branch holds.

    No render has guarded the way from content that the output's history lacks, so that needs consent here.
    """
    if fleet.spoilt:
        raise InputError.of(fleet.spoilt)
    state, outputs = adopt(store, store.serial), store.outputs
    with suppress(DamagedStateError):
        if store.content is not None:
            old = parse_state(store.content, store.path)
            state.serial, state.paused = max(state.serial, old.serial), old.paused
    state.known = known_of(fleet, state.known)
    found = [
        replace(loss, consent=ConsentStatus())
        for name, member in state.clusters.items()
        if member.edition.commit == ADOPTED
        for loss in losses(
            name, outputs.stored(name, ADOPTED), outputs.stored(name, outputs.tip), fleet.guarded_kinds
        )
    ]
    require_consent(found, allowed, in_a_commit=False)
    return state
