"""A wave's work on its edition: which clusters move, and when it has passed."""

from __future__ import annotations

from stackgen.base.errors import join_names
from stackgen.base.tree import dig
from stackgen.features.rollout.fleet.board import Board, Eyes, Sight
from stackgen.features.rollout.fleet.failures import weigh_failures
from stackgen.features.rollout.fleet.holds import describe, held, holders
from stackgen.features.rollout.fleet.removals import in_order
from stackgen.features.rollout.fleet.routes import route
from stackgen.features.rollout.fleet.trials import note_pass
from stackgen.features.rollout.trial import is_under_way
from stackgen.features.rollout.waves import Cohort
from stackgen.model.fleet_rollout import Edition, Member, short
from stackgen.output.staged.content import OWN, changed, version_of

_LONGEST_TRAIL = 1000


def needs_approval(board: Board, cohort: Cohort) -> bool:
    wave = board.wave(cohort)
    due = any(member.due for member in board.members(cohort).values())
    return cohort.wave.approval and due and wave.approved != wave.edition.commit and not wave.failure


def work(board: Board, eyes: Eyes, cohort: Cohort) -> bool:
    """Does all that a wave can do for its edition, and tells whether it is free to take a newer one."""
    wave, members = board.wave(cohort), board.members(cohort)
    _sort_out(board, eyes, cohort)
    weigh_failures(board, cohort)
    if wave.failure:
        return True
    blocked = _move(board, eyes, cohort)
    weigh_failures(board, cohort)
    busy = any(
        is_under_way(x) or (board.expedited(name) and x.turn != wave.turn) for name, x in members.items()
    )
    due = [name for name, member in members.items() if member.due and not member.away]
    if not (wave.failure or blocked or busy or due) and wave.edition != wave.passed:
        blocked = _unproven(board, cohort)
        if not blocked:
            _pass(board, cohort)
    if blocked and blocked != wave.blocked:
        board.say("halted", "", f"wave {cohort.wave.name} can't finish {wave.edition.short}: {blocked}")
    wave.blocked = blocked
    frozen = bool(due) and all(cohort.freeze(board.now, name) for name in due)
    return wave.edition == wave.passed or bool(wave.failure) or (not busy and (bool(blocked) or frozen))


def _sort_out(board: Board, eyes: Eyes, cohort: Cohort) -> None:
    """Finds the members that are due to move. The others have the edition's content already."""
    wave, outputs, unproven = board.wave(cohort), board.outputs, {}
    unsorted = {
        name: x
        for name, x in board.members(cohort).items()
        if not (x.turn == wave.turn or (is_under_way(x) and not x.returned) or board.expedited(name))
    }
    behind = [name for name, x in unsorted.items() if x.edition != wave.edition]
    board.read_ahead(behind, versions=True, goal=wave.edition)
    for name, member in unsorted.items():
        target, member.note, blocked = route(board, cohort, name, wave.edition)
        member.due = blocked or bool(outputs.changed(name, member.edition, target))
        member.turn, member.away = wave.turn, member.away and member.due
        if member.due:
            continue
        if target != member.edition.settled:
            member.edition = Edition(target.commit, target.pinned, member.edition.leaving)
            if member.done or not member.moved:
                note_pass(board, name, None)
        if not member.proven and not member.moved and (new := _new_to(board, cohort, name, target)):
            unproven[name] = new
    sights = eyes.sights(unproven)
    for name, addons in unproven.items():
        member = board.state.clusters[name]
        if name in sights:  # it was born with the change, which it must now pass
            board.begin(member)
            member.trying, member.unwell, wave.started = sorted(addons), sorted(sights[name].unwell), True
            board.say("watched", name, f"it is new to wave {cohort.wave.name}, on {member.edition.short}")
        else:
            member.turn = 0


def _new_to(board: Board, cohort: Cohort, name: str, target: Edition) -> set[str]:
    """Returns the addons of a target that the cluster's wave has not passed for it."""
    wave = board.wave(cohort)
    if wave.edition == wave.passed:
        return set()
    return (new := board.outputs.changed(name, wave.passed, target)) and new - board.immediate(name)


def _move(board: Board, eyes: Eyes, cohort: Cohort) -> str | None:
    """Moves as many clusters as may move now, and returns what keeps the wave from ever finishing."""
    wave, members = board.wave(cohort), board.members(cohort)
    due = [name for name, x in members.items() if x.due and x.turn == wave.turn and not board.expedited(name)]
    if due and needs_approval(board, cohort):
        return None
    first = {*holders(board, cohort.wave.name), *(name for name in due if members[name].failure)}
    first = {
        x
        for x in first & members.keys()
        if (x in due and not members[x].away) or (is_under_way(members[x]) and not members[x].returned)
    }
    pending = [x for x in due if (x in first or not first) and cohort.opens(board.now, x) <= board.now]
    busy, blocked = sum(is_under_way(x) and not x.returned for x in members.values()), None
    # Those that were unreachable take no one's place, so they are looked at in every step.
    back = eyes.sights([name for name in due if members[name].away])
    for name in back:
        members[name].away = False
    pending = [name for name in pending if not members[name].away]
    while pending and busy < cohort.concurrency and not _too_many(cohort, members):
        batch, pending = pending[: cohort.concurrency - busy], pending[cohort.concurrency - busy :]
        board.read_ahead(batch, versions=True, goal=wave.edition)
        sights = eyes.sights(batch)
        for name in (
            name for name in batch if name not in sights and board.outputs.content(name, wave.edition)
        ):
            members[name].away = True
            board.say("unreachable", name, f"it is not moved to {wave.edition.short}")
        for name in (x for x in batch if not members[x].away) if not _too_many(cohort, members) else ():
            target, note, flawed = route(board, cohort, name, wave.edition)
            if hold := held(board, name, members[name].edition, target):
                blocked = f"it brings {describe(hold)}"
            elif flawed:
                blocked = f"on {name}, {note}"
            else:
                _start(board, cohort, name, target, sights.get(name))
                busy += 1
    away = [name for name, member in members.items() if member.away]
    return f"{join_names(away)} can't be reached" if away and _too_many(cohort, members) else blocked


def _too_many(cohort: Cohort, members: dict[str, Member]) -> bool:
    return sum(x.away or bool(x.failure and not x.due) for x in members.values()) > cohort.tolerance


def _start(board: Board, cohort: Cohort, name: str, target: Edition, sight: Sight | None) -> None:
    member, wave, outputs = board.state.clusters[name], board.wave(cohort), board.outputs
    left, immediate = member.edition.settled, board.immediate(name)
    trying = outputs.changed(name, member.good, target) - immediate
    if not member.proven:
        if sight and not member.moved:  # what it started on has passed, as far as it is well now
            member.proven, member.unwell = trying.isdisjoint(sight.unwell), sorted(sight.unwell)
        trying |= _new_to(board, cohort, name, target)
    member.returned = None if trying else left  # it has passed this before, so it needs no soak
    member.trying = sorted(trying or outputs.changed(name, left, target) - immediate - {*member.unwell})
    if not member.moved or member.done:
        member.ailing = sorted(sight.failing if sight else ())
    board.ship(name, in_order(board, name, target))
    board.begin(member)
    member.turn, member.due, wave.started, board.state.delivering = wave.turn, False, True, True
    if outputs.content(name, target):
        board.say("moved", name, f"{left.short} -> {target.short} in wave {cohort.wave.name}")
    else:
        member.moved, member.good, member.returned, member.trying = None, target, None, []
        board.say("removed", name, f"it has left the inventory in {short(target.commit)}")


def _unproven(board: Board, cohort: Cohort) -> str | None:
    """Names a change that later waves would get, and that has passed on no cluster where it was made."""
    wave, outputs = board.wave(cohort), board.outputs
    if not (later := [name for each in board.later(cohort) for name in each.clusters]):
        return None
    proven, doubtful = set[str](), dict[str, str]()
    for name, member in board.members(cohort).items():
        new, good = outputs.content(name, wave.edition), outputs.content(name, member.good)
        moving = changed(outputs.content(name, wave.passed), new) - proven if new else set()
        for addon in moving - board.immediate(name) if moving else ():
            has_passed = member.proven and not member.failure and addon not in member.unwell
            if (
                has_passed
                and version_of(good, addon) == version_of(new, addon)
                and not _is_paused(board, name, wave.edition, addon)
            ):
                proven.add(addon)
            else:
                doubtful.setdefault(addon, name)
    for name in later if (doubted := doubtful.keys() - proven) else ():
        for addon in sorted(doubted & _changes_for(board, name, wave.passed, wave.edition)):
            what = "the change to the cluster's own files" if addon == OWN else f"the change to {addon}"
            return f"{what} has not passed on {doubtful[addon]}, or on another of its clusters"
    return None


def _changes_for(board: Board, name: str, old: Edition, new: Edition) -> set[str]:
    """Returns the changes that a cluster would be given, and would run."""
    have = board.state.clusters[name].edition
    coming = board.outputs.changed(name, old, new) & board.outputs.changed(
        name, have, board.outputs.forward(have, new)
    )
    return {addon for addon in coming if not _is_paused(board, name, new, addon)}


def _is_paused(board: Board, name: str, edition: Edition, addon: str) -> bool:
    content = board.outputs.content(name, edition)
    return bool(content and dig(content.addons, addon, "paused"))


def _pass(board: Board, cohort: Cohort) -> None:
    state, wave, outputs = board.state, board.wave(cohort), board.outputs
    behind = [x.good for each in board.later(cohort) for x in board.members(each).values()]
    behind += [board.wave(each).passed for each in board.later(cohort)]
    oldest = min(
        (outputs.position(x) for edition in set(behind) for x in edition.commits), default=float("inf")
    )
    wave.trail = [x for x in (*wave.trail, wave.edition) if outputs.position(x.commit) >= oldest][
        -_LONGEST_TRAIL:
    ]
    board.say("passed", "", f"wave {cohort.wave.name} on {wave.edition.short}")
    wave.passed, wave.started = wave.edition, False
    is_at_stop = any(outputs.is_older(commit, wave.passed.commit) for commit in wave.passed.commits)
    if not board.later(cohort) and state.delivering and not is_at_stop:
        state.delivering = any(each.edition != wave.passed for each in state.waves.values())
        board.say("finished", "", f"{wave.passed.short} has crossed the fleet")
