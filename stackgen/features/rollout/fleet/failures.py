"""Too many failures halt a wave, hold the changes at fault, and may roll its clusters back."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from fnmatch import fnmatchcase

from stackgen.base.errors import join_names
from stackgen.features.rollout.fleet.board import Board
from stackgen.features.rollout.fleet.holds import add_holds, holders
from stackgen.features.rollout.fleet.removals import in_order
from stackgen.features.rollout.fleet.routes import route
from stackgen.features.rollout.fleet.stops import losses
from stackgen.features.rollout.waves import Cohort
from stackgen.model.fleet_rollout import Edition, Failure, Fault, Hold, short
from stackgen.model.loss import Change, Loss
from stackgen.output.guard.wording import describe
from stackgen.output.staged.content import owned_by

_ONLY_ADDED = (Change.ADDON_GONE, Change.OBJECT_LEAVES, Change.REMOVED)


def weigh_failures(board: Board, cohort: Cohort) -> None:
    """Halts a wave that has more failed and unreachable clusters than it tolerates, or lets it go on."""
    wave, members = board.wave(cohort), board.members(cohort)

    def tries_again(name: str) -> bool:
        """Tells whether a failed cluster has yet to get the wave's edition, as after a hotfix there."""
        member = members[name]
        is_behind = board.outputs.is_older(member.edition.commit, wave.edition.commit)
        return member.due or (
            is_behind and member.turn != wave.turn and name in holders(board, cohort.wave.name)
        )

    failed = [name for name, x in members.items() if x.failure and (wave.failure or not tries_again(name))]
    too_many = len({*failed, *(name for name, x in members.items() if x.away)}) > cohort.tolerance
    if wave.failure and not wave.failure.rolled_back and not (failed and too_many):
        wave.failure = None
        board.say("recovered", "", f"wave {cohort.wave.name} goes on with {wave.edition.short}")
    fresh = [name for name in failed if not wave.failure or name not in wave.failure.faults]
    if not fresh or not (too_many or wave.failure):
        return
    first = members[fresh[0]]
    stops = [
        addon
        for addon, commit in first.edition.pinned
        if addon in first.trying and board.outputs.is_older(commit, first.edition.commit)
    ]
    stop = f" ({stops[0]} from {short(first.edition.of(stops[0]))} can't be skipped)" if stops else ""
    where = f"in wave {cohort.wave.name} on {first.edition.short}{stop}"
    reason = f"{join_names(fresh)} failed {where}: {first.failure}"
    failure = wave.failure = wave.failure or Failure(reason=reason)
    board.say("halted", "", reason)
    failure.faults = failure.faults | {name: _hold(board, name) for name in fresh}
    if board.undo and any(not members[name].unrelated and not members[name].returned for name in fresh):
        _roll_back(board, cohort, failure)


def _hold(board: Board, name: str) -> Fault:
    """Holds what has failed on a cluster; if none of that is what the move changed, all that it did."""
    member = board.state.clusters[name]
    edition, moved = member.edition.settled, set(() if member.returned else member.trying)
    blamed = set(() if member.returned else member.blamed)
    add_holds(
        board,
        (
            Hold(addon=x, commit=edition.of(x), before=member.good.of(x), cluster=name, wave=member.wave)
            for x in sorted(blamed if blamed & moved else blamed | moved)
        ),
    )
    return Fault(edition=edition, addons=sorted(blamed | moved))


def _roll_back(board: Board, cohort: Cohort, failure: Failure) -> None:
    members = board.members(cohort)
    targets = {
        name: last_good(board, name)
        for name, x in members.items()
        if x.moved and not x.done and not x.returned
    }
    refusals = {name: _why_not(board, name, target) for name, target in targets.items()}
    if returning := [name for name in targets if not refusals[name]]:
        failure.rolled_back = True
        board.say("rolled-back", "", failure.reason)
    for name in returning:
        go_back(board, name, targets[name])
    for name in [name for name in targets if refusals[name]][:1]:
        failure.refusal = f"{join_names([x for x in targets if refusals[x]])} can't go back: {refusals[name]}"
        board.say("blocked", "", failure.refusal)


def _why_not(board: Board, name: str, target: Edition) -> str | None:
    member = board.state.clusters[name]
    if not member.proven or not board.outputs.changed(name, member.edition, target):
        return "no other content has passed there"
    if member.blamed and set(member.blamed) <= set(member.ailing):
        return f"{join_names(member.blamed)} was failing before the move too"
    return board.outputs.flaw(name, target) or next(iter(describe(refused(board, name, target))), None)


def last_good(board: Board, name: str, instead: Edition | None = None) -> Edition:
    """Returns what a cluster passed last, or `instead`, but keeps its immediate addons and hotfixes."""
    member = board.state.clusters[name]
    target = instead or member.good
    staying = (board.immediate(name) | board.expedited(name)) & board.outputs.changed(
        name, member.edition, target
    )
    pins = {addon: member.edition.settled.of(addon) for addon in staying}
    # One for which only the kind of source has changed goes back with the rest, and loses nothing by that.
    alike = {x for x in pins if board.outputs.differs_only_in_source(name, x, target.of(x), pins[x])}
    return target.pin({addon: commit for addon, commit in pins.items() if addon not in alike})


def refused(board: Board, name: str, target: Edition, allowed: Sequence[str] = ()) -> list[Loss]:
    """Lists the losses of a way back that the guard refuses. It may remove what the bad commits added."""
    old, new = (board.outputs.content(name, x) for x in (board.state.clusters[name].edition, target))
    kept = {thing for addon in new.addons.values() for thing in owned_by(addon)} if new else set()

    def is_allowed(loss: Loss) -> bool:
        if loss.consent.state == "impossible":
            return False
        # If the earlier content has its objects under another name, this is a rename, and would reinstall.
        renamed = (
            loss.cause.change is Change.ADDON_GONE
            and old
            and not old.addons[loss.addon].get("orphan")
            and not kept.isdisjoint(owned_by(old.addons[loss.addon]))
        )
        return (loss.cause.change in _ONLY_ADDED and not renamed) or any(
            fnmatchcase(loss.target, x) for x in allowed
        )

    return [loss for loss in losses(name, old, new, board.state.known.guarded_kinds) if not is_allowed(loss)]


def go_back(board: Board, name: str, target: Edition, kind: str = "returned") -> None:
    """Puts a cluster on earlier content, which it must be seen to be well on again."""
    member = board.state.clusters[name]
    left, moving = member.edition.settled, board.outputs.changed(name, member.edition, target)
    board.ship(name, in_order(board, name, target))
    board.begin(member)
    member.returned, member.trying, member.away = left, sorted(moving - set(member.unwell)), False
    board.say(kind, name, f"{left.short} -> {target.short}")


def is_healed(board: Board, clusters: Collection[str]) -> bool:
    """Tells whether none of these clusters has failed again since it went back."""
    return not any(board.state.clusters[x].failure for x in clusters if x in board.state.clusters)


def is_worth_trying(board: Board, cohort: Cohort, failure: Failure, edition: Edition) -> bool:
    """Tells whether a failed wave should take a newer edition."""
    outputs, members = board.outputs, board.members(cohort)
    faults = {name: fault for name, fault in failure.faults.items() if name in members}
    targets = {name: route(board, cohort, name, edition).target for name in faults}
    if failure.rolled_back and is_healed(board, faults):
        differing = (outputs.changed(x, faults[x].edition, targets[x]) & {*faults[x].addons} for x in faults)
        return not faults or any(differing) or not any(fault.addons for fault in faults.values())
    return not faults or any(outputs.changed(name, members[name].edition, targets[name]) for name in faults)
