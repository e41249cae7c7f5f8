"""The addons that skip the waves."""

from __future__ import annotations

from stackgen.base.errors import join_names
from stackgen.features.rollout.fleet.board import Board, Eyes
from stackgen.features.rollout.fleet.removals import in_order
from stackgen.features.rollout.fleet.stops import safe_way, worse
from stackgen.model.fleet_rollout import Edition, short
from stackgen.output.staged.content import changed


def deliver_immediate(board: Board, eyes: Eyes) -> None:
    """Gives each cluster the tip's immediate addons. One that can't have them yet is tried in every step."""
    state, outputs = board.state, board.outputs
    names = outputs.differing(state.synced, outputs.tip) if state.synced != outputs.tip else set()
    names |= {name for name, member in state.clusters.items() if member.waits}
    cohorts = {name: cohort for cohort in board.cohorts for name in cohort.clusters} if names else {}
    state.synced = outputs.tip
    board.read_ahead(names := names & state.clusters.keys(), versions=False)
    for name in sorted(names):
        member, tip = state.clusters[name], outputs.stored(name, outputs.tip)
        member.waits, immediate = None, board.immediate(name)
        if not tip or not immediate:
            continue
        if not (addons := immediate & changed(outputs.content(name, member.edition.settled), tip)):
            continue
        if name not in cohorts:
            member.waits = f"{join_names(sorted(addons))} waits until the cluster is in a wave"
        elif cohorts[name].freeze(board.now, name):
            member.waits = f"{join_names(sorted(addons))} waits for the end of a freeze"
        else:
            _deliver(board, eyes, name, addons)


def _deliver(board: Board, eyes: Eyes, name: str, addons: set[str]) -> None:
    outputs, member = board.outputs, board.state.clusters[name]
    have, tip = member.edition.settled, outputs.tip
    goal = have.pin(dict.fromkeys(addons, tip))
    if (unseen := worse(board, name, member.good, goal, addons.__contains__)) and name not in board.shipped:
        for sight in eyes.sights([name]).values():
            content = outputs.content(name, goal)
            # For a removal it is enough that the cluster has the last content, even if that fails.
            seen = (
                x
                for x in unseen
                if x not in (sight.unwell if content and x in content.addons else sight.behind)
            )
            member.good = member.good.pin({addon: have.of(addon) for addon in seen})
    oldest = min(map(have.of, addons), key=outputs.position)
    stops = safe_way(
        board,
        have,
        [(name, have), (name, member.good)],
        goal,
        lambda: [Edition(commit) for commit in reversed(outputs.between(oldest, tip))],
        lambda _, addon: addon in addons,
    ).stops
    pins = dict.fromkeys(sorted(addons), tip) | stops
    waits = {addon: f"{addon} waits until the cluster has run a version on the way" for addon in stops}
    target = _as_many_as_fit(board, name, have, pins)
    for addon in (addon for addon in pins if target.of(addon) != pins[addon]):
        waits[addon] = f"{addon} waits: {outputs.flaw(name, target.pin({addon: pins[addon]}))}"
    member.waits = next(iter(waits.values()), None)
    if moving := sorted(outputs.changed(name, have, target)):
        board.ship(name, in_order(board, name, target))
        board.say(
            "moved",
            name,
            f"{join_names(moving, 6)} from {short(target.of(moving[0]))}, which skips the waves",
        )


def _as_many_as_fit(board: Board, name: str, have: Edition, pins: dict[str, str]) -> Edition:
    """Returns an edition with all the pins, or else those that go together. So no tenant holds up another."""
    if not board.outputs.flaw(name, have.pin(pins)):
        return have.pin(pins)
    for addon in [*pins] * len(pins):
        if not board.outputs.flaw(name, more := have.pin({addon: pins[addon]})):
            have = more
    return have
