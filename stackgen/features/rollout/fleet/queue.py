"""Which edition each wave works on."""

from __future__ import annotations

from stackgen.features.rollout.fleet.board import Board, Eyes
from stackgen.features.rollout.fleet.failures import is_worth_trying
from stackgen.features.rollout.fleet.holds import describe, held
from stackgen.features.rollout.fleet.moves import needs_approval, work
from stackgen.features.rollout.fleet.routes import route, stuck_text
from stackgen.features.rollout.fleet.stops import Way, safe_way
from stackgen.features.rollout.waves import Cohort
from stackgen.model.fleet_rollout import Edition, short


def advance(board: Board, eyes: Eyes, cohort: Cohort) -> None:
    """Takes a wave as far as it can go. It finishes an edition that it has begun before it takes another."""
    wave = board.wave(cohort)
    wave.refused = None
    if wave.edition != wave.passed and (why := held_in(board, cohort, wave.edition)):
        board.say("dropped", "", f"wave {cohort.wave.name} drops {wave.edition.short}: {why}")
        board.new_turn(wave, wave.passed)
    if not wave.started and not wave.failure:
        _take(board, cohort)
    while work(board, eyes, cohort) and _take(board, cohort):
        pass
    if needs_approval(board, cohort) and wave.asked != wave.edition.commit:
        wave.asked = wave.edition.commit
        board.say("approval", "", f"wave {cohort.wave.name} waits for approval of {short(wave.asked)}")


def take(board: Board, cohort: Cohort, offer: Edition) -> bool:
    """Sets a wave to work on an offer, or on the next stop towards it. If it can't, `refused` may say why."""
    wave, outputs = board.wave(cohort), board.outputs
    way = _way_to(board, cohort, outputs.forward(wave.passed, offer))
    edition = outputs.forward(wave.passed, way.edition)
    why = (
        stuck_text(way.stuck)
        if edition == wave.edition
        else held_in(board, cohort, edition) or _flaw(board, cohort, edition)
    )
    wave.refused = why and f"{offer.short}: {why}"
    if (
        why
        or edition == wave.edition
        or (wave.failure and not is_worth_trying(board, cohort, wave.failure, edition))
    ):
        return False
    board.new_turn(wave, edition)
    wave.failure = None
    stops = "".join(f"; {addon} stops at {short(commit)} on the way" for addon, commit in way.stops.items())
    board.say("started", "", f"wave {cohort.wave.name} on {short(edition.commit)}{stops}")
    return True


def _take(board: Board, cohort: Cohort) -> bool:
    """Takes the newest offer that the wave can, if that is newer than its edition."""
    wave, outputs = board.wave(cohort), board.outputs
    for offer in board.offers(cohort) if cohort is not board.cohorts[0] else [Edition(outputs.whole_tip)]:
        if outputs.forward(wave.edition, offer) == wave.edition:
            return False
        before, taken, why = wave.refused, take(board, cohort, offer), wave.refused
        wave.refused = before or why
        if taken or not why:
            return taken
    return False


def _way_to(board: Board, cohort: Cohort, goal: Edition) -> Way:
    """Finds the stops that this wave needs, and those of later waves, which get only what it passes."""
    passed, outputs = board.wave(cohort).passed, board.outputs
    if not passed.pinned and not goal.pinned and not outputs.between(passed.commit, goal.commit):
        return Way(goal, {}, [])
    members = (x for each in (cohort, *board.later(cohort)) for x in board.members(each).items())
    haves = [(name, outputs.forward(passed, member.good)) for name, member in members]  # a new one is ahead
    return safe_way(
        board,
        passed,
        haves,
        goal,
        lambda: board.offers(cohort),
        lambda name, addon: addon not in board.immediate(name),
    )


def held_in(board: Board, cohort: Cohort, edition: Edition) -> str | None:
    """Names a held change that an edition would bring to a wave."""
    for name, member in board.members(cohort).items() if board.state.holds else ():
        if hold := held(
            board, name, member.good, board.outputs.forward(member.good, edition), own_wave=False
        ):
            return f"it brings {describe(hold)}"
    return None


def _flaw(board: Board, cohort: Cohort, edition: Edition) -> str | None:
    for name in (name for name, member in board.members(cohort).items() if member.edition.pinned):
        if (found := route(board, cohort, name, edition)).blocked:
            return f"on {name}, {found.note}"
    return None
