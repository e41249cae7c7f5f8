"""What people do to the fleet's rollout."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from stackgen.base.errors import InputError, Problem, RefusedError, join_names, suggest
from stackgen.features.rollout.fleet.board import Board
from stackgen.features.rollout.fleet.failures import go_back, last_good, refused
from stackgen.features.rollout.fleet.holds import add_holds, describe, held
from stackgen.features.rollout.fleet.hotfix import obstacle, with_hotfix, withdraw
from stackgen.features.rollout.fleet.moves import needs_approval
from stackgen.features.rollout.fleet.queue import take
from stackgen.features.rollout.waves import Cohort
from stackgen.model.fleet_rollout import Edition, Hold, Hotfix, short
from stackgen.output.guard.consent import refuse_impossible, require_consent

Moves = dict[str, tuple[Edition, Edition]]
"""By cluster, these are what it has and what an action sends it, for people to review."""


def pause(board: Board) -> None:
    if not board.state.paused:
        board.state.paused = True
        board.say("paused", "", "no cluster moves until `resume`")


def resume(board: Board) -> None:
    """Ends a pause, or else every halt and hold. Clusters under way get a new deadline and soak."""
    state, waves = board.state, board.state.waves.values()
    trials = [*state.clusters.values(), *(x for hotfix in state.hotfixes for x in hotfix.clusters.values())]
    if state.paused:
        state.paused = False
        for trial in (x for x in trials if x.moved and not x.done):
            trial.moved, trial.soaking = board.now, None
        board.say("resumed", "", "after a pause; any halt stays")
    elif state.holds or any(wave.failure for wave in waves):
        for member in (x for x in state.clusters.values() if x.failure):
            # What the move didn't change is no longer held against it.
            member.unwell = sorted({*member.unwell, *member.blamed} - {*member.trying})
            board.begin(member)
        for wave in (wave for wave in waves if wave.failure):
            board.new_turn(wave, wave.edition)
            wave.failure = None
        released = join_names([*dict.fromkeys(map(describe, state.holds))]) or "nothing"
        state.holds, state.hotfixes = [], [hotfix for hotfix in state.hotfixes if not hotfix.failure]
        board.say("resumed", "", f"no longer held: {released}")


def approve(board: Board, wave: str | None, expect: str | None) -> Moves:
    """Approves what a wave waits with, a hotfix first. With `expect`, that commit or nothing."""
    gates = [cohort for cohort in board.cohorts if cohort.wave.approval]
    if wave and not any(cohort.wave.name == wave for cohort in gates):
        hint = suggest(wave, [cohort.wave.name for cohort in gates])
        raise InputError(f"there is no wave '{wave}' that needs approval", hint=hint)
    waiting = [x for x in _waiting(board) if wave in (None, x[0].wave.name)]
    for cohort, hotfix in waiting:
        name, progress, members = cohort.wave.name, board.wave(cohort), board.members(cohort)
        if hotfix and expect in (None, hotfix.commit):
            hotfix.approved = [*hotfix.approved, name]
            board.say("approved", "", f"wave {name} for {hotfix}")
            return {x: (m.edition, with_hotfix(board, hotfix, m.edition)) for x, m in members.items()}
        if not hotfix and (expect in (None, progress.edition.commit) or _take_other(board, cohort, expect)):
            progress.approved, progress.started = progress.edition.commit, True
            board.say("approved", "", f"wave {name} for {short(progress.approved)}")
            goal = Edition(progress.approved)
            return {x: (m.edition, board.outputs.forward(m.edition, goal)) for x, m in members.items()}
    if expect and not any(board.wave(x).approved == expect for x in gates if wave in (None, x.wave.name)):
        names = [
            f"{x.wave.name} with {short(h.commit if h else board.wave(x).edition.commit)}" for x, h in waiting
        ]
        hint = f"waiting: wave {join_names(names)}" if names else "see `stackgen rollout status`"
        raise RefusedError(f"no wave waits for approval of {short(expect)}; nothing was approved", hint=hint)
    if not expect:
        hint = "an approval names a commit, so the waves before must pass one first"
        raise InputError("no wave waits for approval", hint=hint)
    return {}


def _waiting(board: Board) -> Iterator[tuple[Cohort, Hotfix | None]]:
    for hotfix in (x for x in board.state.hotfixes if not x.failure and x.asked not in x.approved):
        yield from ((cohort, hotfix) for cohort in board.cohorts if cohort.wave.name == hotfix.asked)
    yield from ((cohort, None) for cohort in board.cohorts if needs_approval(board, cohort))


def _take_other(board: Board, cohort: Cohort, commit: str | None) -> bool:
    """Sets a wave that has not begun to the commit that was reviewed, if the wave before has passed that."""
    wave = board.wave(cohort)
    offers = (
        x
        for x in board.offers(cohort)
        if x.commit == commit and board.outputs.is_older(wave.passed.commit, x.commit)
    )
    return (
        not wave.started
        and any(take(board, cohort, offer) for offer in offers)
        and wave.edition.commit == commit
    )


def expedite(board: Board, addons: Sequence[str], *, soak: bool) -> Moves:
    """Starts a hotfix of these addons as they are at the tip. A family stands for its instances."""
    state, outputs, tip = board.state, board.outputs, Edition(board.outputs.tip)
    members = {name: x for cohort in board.cohorts for name, x in board.members(cohort).items()}
    if behind := outputs.unrendered(tip.commit):
        message = f"the output of {join_names(behind)} is behind a later wave's, so they would prove nothing"
        raise RefusedError(message, hint="run `stackgen render --push` for them first")
    contents = (outputs.content(name, each) for name, x in members.items() for each in (x.edition, tip))
    families = {(key, facts.get("instanceOf", key)) for x in contents if x for key, facts in x.addons.items()}
    for addon in (addon for addon in addons if not any(addon in pair for pair in families)):
        hint = suggest(addon, [key for key, _ in families], "render and push it first")
        raise InputError(f"no cluster has an addon '{addon}'", hint=hint)
    names = sorted({pair[0] for pair in families if not set(addons).isdisjoint(pair)})
    hotfix = Hotfix(addons=names, commit=tip.commit, soak=soak)
    moves = {name: (x.edition, with_hotfix(board, hotfix, x.edition)) for name, x in members.items()}
    if not any(outputs.changed(name, *pair) for name, pair in moves.items()):
        raise InputError(
            f"every cluster has {join_names(names)} as it is at the tip",
            hint="run `stackgen render --push` first",
        )
    problems = [
        Problem(
            f"refusing this hotfix: {why}",
            None,
            "let the waves bring it; if it needs other addons, expedite them together",
            name,
        )
        for name in members
        if (why := obstacle(board, hotfix, name))
    ]
    problems += [
        Problem(f"refusing this hotfix: it brings {describe(hold)}", None, "mend it, or `resume` first", name)
        for name, pair in moves.items()
        if (hold := held(board, name, *pair))
    ]
    others = [x for x in state.hotfixes if not x.failure and not set(names).isdisjoint(x.addons)]
    if any((x.addons, x.commit) == (names, tip.commit) for x in others):
        return moves
    problems += [
        Problem(f"{x} is still under way", None, "wait for it, or withdraw it with `rollback`")
        for x in others
    ]
    if problems:
        error = RefusedError("")
        error.problems = problems
        raise error
    state.hotfixes = [*(x for x in state.hotfixes if set(names).isdisjoint(x.addons)), hotfix]
    board.say("expedited", "", f"{hotfix}{'' if soak else ', with no soak'}")
    return moves


def rollback(board: Board, to: str | None, allowed: Sequence[str]) -> Moves:
    """Withdraws hotfixes, and returns the clusters that have not passed; with `to`, all that are past it."""
    state, outputs = board.state, board.outputs
    members = {name: x for cohort in board.cohorts for name, x in board.members(cohort).items()}
    before = {name: member.edition for name, member in members.items()}
    hotfixes = [hotfix for hotfix in state.hotfixes if not hotfix.failure]
    for hotfix in hotfixes:
        withdraw(board, hotfix, f"{hotfix} was rolled back by hand", [])
    if to:
        past = (
            name for name, x in members.items() if outputs.is_older(to, outputs.newest(x.edition.commits))
        )
        targets = {
            x: last_good(board, x, _capped(board, members[x].edition, to))
            for x in past
            if outputs.stored(x, to)
        }
    else:
        unpassed = (
            name for name, x in members.items() if x.moved and not x.done and not x.returned and x.proven
        )
        targets = {} if hotfixes else {name: last_good(board, name) for name in unpassed}
    moving = {name: x for name, x in targets.items() if outputs.changed(name, members[name].edition, x)}
    if not moving and not to and not hotfixes:
        earlier = [x.prior.commit for x in members.values() if x.prior]
        last = short(outputs.newest(earlier)) if earlier else "COMMIT"
        hint = f"to undo a change that has passed, add --to {last}"
        raise InputError(
            "no cluster is on a change that it has not passed, with another to go back to", hint=hint
        )
    _require_way_back(board, moving, allowed)
    if to:
        _rewind(board, to, targets)
    for name, target in targets.items():
        _hold_by_hand(board, name, members[name].edition.settled, target)
        if name in moving:
            go_back(board, name, target)
        else:
            board.ship(name, target)
    for wave in {members[name].wave: state.waves[members[name].wave or ""] for name in moving}.values():
        board.new_turn(wave, wave.passed)
        wave.failure = None
    if targets:
        board.say("rolled-back", "", f"to {short(to)}, by hand" if to else "by hand")
    return {name: (edition, members[name].edition.settled) for name, edition in before.items()}


def beyond_rollback(board: Board, to: str) -> Iterator[str]:
    """Names the clusters that a rollback to a commit can't return to what they had there."""
    outputs, members = board.outputs, board.state.clusters
    left, joined = [], []
    for name in sorted(outputs.differing(to, outputs.tip)):
        has = name in members and outputs.content(name, members[name].edition)
        left += [name] if outputs.stored(name, to) and name not in members else []
        joined += [name] if has and not outputs.stored(name, to) else []
    if left:
        yield f"a rollback doesn't bring back {join_names(left)}; revert the commit that removed each"
    if joined:
        yield f"{short(to)} has nothing for {join_names(joined)}, so nothing goes back there"


def _capped(board: Board, edition: Edition, commit: str) -> Edition:
    def older(other: str) -> str:
        return min(other, commit, key=board.outputs.position)

    return Edition(older(edition.commit)).pin({addon: older(other) for addon, other in edition.pinned})


def _require_way_back(board: Board, targets: dict[str, Edition], allowed: Sequence[str]) -> None:
    for name, target in targets.items():
        if flaw := board.outputs.flaw(name, target):
            raise RefusedError(
                f"{name} can't go back: {flaw}; nothing was moved", hint="revert the change instead"
            )
    losses = [loss for name, target in targets.items() for loss in refused(board, name, target, allowed)]
    refuse_impossible(losses)
    require_consent(losses, (), in_a_commit=False)


def _rewind(board: Board, commit: str, targets: dict[str, Edition]) -> None:
    """Has the waves, and the clusters that go back, forget what they passed after a commit."""
    for wave in board.state.waves.values():
        wave.passed, wave.failure = _capped(board, wave.passed, commit), None
        wave.trail = [x for x in wave.trail if not board.outputs.is_older(commit, x.commit)]
        board.new_turn(
            wave,
            _capped(board, wave.edition, commit)
            if not board.outputs.is_older(commit, wave.edition.commit)
            else wave.passed,
        )
    for member in (board.state.clusters[name] for name in targets):
        member.good, member.prior = _capped(board, member.good, commit), None


def _hold_by_hand(board: Board, name: str, left: Edition, target: Edition) -> None:
    addons = sorted(board.outputs.changed(name, left, target))
    add_holds(board, (Hold(addon=x, commit=left.of(x), before=target.of(x), firm=True) for x in addons))
