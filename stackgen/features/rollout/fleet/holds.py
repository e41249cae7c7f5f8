"""A failure holds that addon's change, in every commit that has it."""

from __future__ import annotations

from collections.abc import Collection, Iterable

from stackgen.features.rollout.fleet.board import Board
from stackgen.model.fleet_rollout import Edition, Hold, short


def add_holds(board: Board, holds: Iterable[Hold]) -> None:
    board.state.holds += [hold for hold in holds if hold not in board.state.holds]


def holders(board: Board, wave: str) -> set[str]:
    """Returns the clusters of a wave that must pass with a held change before the others may have it."""
    holds = (hold for hold in board.state.holds if hold.wave == wave and not hold.firm and not hold.mended)
    return {hold.cluster for hold in holds if hold.cluster}


def held(board: Board, name: str, have: Edition, target: Edition, *, own_wave: bool = True) -> Hold | None:
    """Returns a hold on something that a move would bring a cluster.

    Without `own_wave`, the holds that its wave may yet lift by trying again don't count.
    """
    version, wave = board.outputs.version, board.state.clusters[name].wave
    for hold in board.state.holds:
        addon, commit = hold.addon, target.of(hold.addon)
        if hold.cluster and board.index(wave) < board.index(hold.wave):
            continue
        if wave and hold.wave == wave and not hold.firm and (not own_wave or name in holders(board, wave)):
            continue
        if hold.mended and not board.outputs.is_older(commit, hold.mended):
            continue
        if (new := version(name, commit, addon)) == version(name, have.settled.of(addon), addon):
            continue
        if new == version(name, hold.commit, addon) != version(name, hold.before, addon):
            return hold
        if (
            hold.cluster
            and board.outputs.stored(hold.cluster, commit)
            and version(hold.cluster, commit, addon) == version(hold.cluster, hold.commit, addon)
        ):
            return hold
    return None


def describe(hold: Hold) -> str:
    what = "the cluster's own files" if hold.addon == "*" else hold.addon
    why = f"which failed on {hold.cluster}" if hold.cluster else "which was rolled back by hand"
    return f"the change to {what} in {short(hold.commit)}, {why}"


def lift(board: Board, name: str, addons: Collection[str] | None, unwell: Collection[str]) -> None:
    """Ends the holds on what a cluster has just passed with: these addons, or else all that it has.

    Passing with a fix ends a hold only from that commit on, and going back to the old content ends none.
    """
    version, edition = board.outputs.version, board.state.clusters[name].edition.settled
    for hold in [x for x in board.state.holds if x.cluster == name and x.addon not in unwell]:
        commit = edition.of(hold.addon)
        if addons is not None and hold.addon not in addons:
            continue
        if (has := version(name, commit, hold.addon)) == version(name, hold.commit, hold.addon):
            board.state.holds.remove(hold)
        elif has != version(name, hold.before, hold.addon) and board.outputs.is_older(hold.commit, commit):
            hold.mended = hold.mended or commit


def forget_overtaken(board: Board) -> None:
    """Drops the holds, and withdrawn hotfixes, that every wave has gone past."""

    def is_overtaken(addon: str, commit: str) -> bool:
        return all(
            board.outputs.is_older(commit, wave.passed.of(addon)) for wave in board.state.waves.values()
        )

    state = board.state
    state.holds = [hold for hold in state.holds if not is_overtaken(hold.addon, hold.commit)]
    standing = {(hold.addon, hold.commit) for hold in state.holds if not hold.mended}
    state.hotfixes = [
        x for x in state.hotfixes if not x.failure or any((a, x.commit) in standing for a in x.addons)
    ]
