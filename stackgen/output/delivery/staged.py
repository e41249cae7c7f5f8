"""What `render --push` does for a rollout under `scope: fleet`, and when the fleet leaves that scope."""

from __future__ import annotations

from stackgen.adapters.git import remote_branches
from stackgen.adapters.git.checkout import Checkout
from stackgen.adapters.git.commit import TRAILER
from stackgen.adapters.git.remote_branches import Owner
from stackgen.base.errors import ExternalError, RefusedError, join_names
from stackgen.model.fleet import Fleet
from stackgen.model.fleet_rollout import FleetRollout
from stackgen.model.layout import STATE_BRANCH
from stackgen.output.staged.adoption import adopt
from stackgen.output.staged.branches import Branches, given
from stackgen.output.staged.delivered import behind_the_tip
from stackgen.output.staged.roster import enrol, known_of, line_up
from stackgen.output.staged.state_file import FILE, parse_state
from stackgen.output.staged.store import UNREACHED, Store, prefix_of

_ATTEMPTS = 8


def _owner(fleet: Fleet) -> Owner:
    return Owner(fleet.repository.branch, fleet.repository.path)


def admit_clusters(checkout: Checkout, fleet: Fleet) -> list[str]:
    """Makes the first state, and the branches of new clusters. Returns the branches that it moved."""
    moved: list[str] = []
    for _ in range(_ATTEMPTS):
        with Store.open(checkout, _owner(fleet)) as store:
            found = store.read()
            state = found or adopt(
                store, parse_state(store.content, store.path).serial if store.content else 0
            )
            branches, before = Branches(store, state, moved), given(state)
            born = enrol(state, store.outputs, ())
            line_up(state, store.outputs, [*state.waves] or [wave.name for wave in fleet.rollout.fleet_waves])
            known, state.known = state.known, known_of(fleet, state.known)
            if known.oci and not state.known.oci and _follows_artifacts(store, state):
                state.known.oci = known.oci
            branches.require_own(born)
            branches.work_out(before)
            if born or not found or known != state.known:
                subject = (
                    f"Admit {join_names(born)}"
                    if born
                    else "Note the settings"
                    if found
                    else "Begin the rollout"
                )
                if not store.save(state, f"{subject}\n\n{TRAILER}: render\n"):
                    continue
            elif not branches.behind():
                return moved
            store.require_untouched(state)
            branches.catch_up()
            if store.is_current() and not branches.behind():
                return moved
    raise branches.error() or ExternalError(f"lost the race to push {STATE_BRANCH} {_ATTEMPTS} times")


def _follows_artifacts(store: Store, state: FleetRollout) -> bool:
    """Tells whether some cluster has output from before the fleet went back to git, or may return to it."""
    editions = ((name, each) for name, x in state.clusters.items() for each in (x.edition, x.good))
    return any((content := store.outputs.content(*pair)) and "oci" in content.state for pair in editions)


def require_delivered(checkout: Checkout, fleet: Fleet, *, skip_waves: bool) -> bool:
    """Tells whether the fleet is leaving `scope: fleet`, and raises if that would move some cluster."""
    head = remote_branches.fetch_branch(checkout, STATE_BRANCH, UNREACHED)
    if not head or not checkout.read_blobs([f"{head}:{prefix_of(_owner(fleet))}{FILE}"]):
        return False  # the rollout is another fleet's
    with Store.open(checkout, _owner(fleet)) as store:
        state = parse_state(store.content, store.path) if store.content else None
        if not state or state.ended:
            return False
        if skip_waves or not (state := store.read()):
            return True
        if behind := behind_the_tip(store, state):
            raise RefusedError(
                f"without `rollout.scope: fleet`, {join_names(behind)} would get all that is queued or held "
                "at once; nothing was written",
                hint="keep that scope until the rollout has finished, or pass --skip-waves",
            )
    return True


def end_rollout(checkout: Checkout, fleet: Fleet) -> None:
    """Marks the state as ended, so that no step moves a branch any more."""
    for _ in range(_ATTEMPTS):
        with Store.open(checkout, _owner(fleet)) as store:
            state = FleetRollout(
                branch=store.owner.branch,
                serial=parse_state(store.content or b"", store.path).serial,
                ended=True,
            )
            if store.save(state, f"End the rollout\n\n{TRAILER}: render\n"):
                return
    raise ExternalError(f"lost the race to push {STATE_BRANCH} {_ATTEMPTS} times")
