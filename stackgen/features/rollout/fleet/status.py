"""Where the fleet's rollout stands, what each wave waits for, and when a commit should arrive."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import Any, NamedTuple

from stackgen.base.errors import join_names
from stackgen.features.rollout.fleet import holds
from stackgen.features.rollout.fleet.board import Board
from stackgen.features.rollout.fleet.moves import needs_approval
from stackgen.features.rollout.fleet.queue import held_in
from stackgen.features.rollout.status import NEXT_STEP, awaited_trials, wave_ends
from stackgen.features.rollout.trial import is_under_way
from stackgen.features.rollout.waves import Cohort
from stackgen.model.fleet_rollout import Edition, Hotfix, Member, Progress, short
from stackgen.model.inputs.signals import stamp


class Standing(NamedTuple):
    """This says why a wave has stopped, or else what it waits for. An idle one has neither."""

    stopped: str | None = None
    awaited: str | None = None
    rolled_back: bool = False


def queued(board: Board) -> list[str]:
    """Lists the commits that the last wave has not passed, oldest first."""
    passed = min(board.wave(board.cohorts[-1]).passed.commits, key=board.outputs.position)  # a stop's, if any
    tip = board.outputs.tip
    return [*board.outputs.between(passed, tip), tip] if board.outputs.is_older(passed, tip) else []


def describe(board: Board, commits: Mapping[str, Mapping[str, str]], obstacle: str | None) -> dict[str, Any]:
    """Returns the status. `commits` has the time and the subject of each that is `queued`."""
    state, standings = board.state, [_standing(board, cohort) for cohort in board.cohorts]
    active = [hotfix for hotfix in state.hotfixes if not hotfix.failure]
    stopped = [x for x in standings if x.stopped] + [Standing(x.blocked) for x in active if x.blocked]
    awaited = [*(_hotfix_awaits(board, x) for x in active), *(x.awaited for x in reversed(standings))]
    waits = next(filter(None, awaited), None)
    # A later wave that refuses a held change is no news while an earlier one tries the fix.
    halts = stopped if not waits or any(x.failure or x.blocked for x in state.waves.values()) else []
    halts = halts or [Standing(x.blocked) for x in active if x.blocked]
    if state.paused:
        phase = "paused"
    elif halts:
        phase = "rolled-back" if all(x.rolled_back for x in halts) else "halted"
    else:
        phase = "running" if waits else "finished"
    reason = halts[0].stopped if halts else obstacle and f"It can't move: {obstacle}"
    arrivals = _Arrivals(board, standings)
    finish = arrivals.of(board.outputs.tip)[-1] if phase == "running" and not obstacle and commits else None
    return {
        "scope": "fleet",
        "stack": None,
        "channel": None,
        "target": board.outputs.tip,
        "phase": phase,
        "reason": reason,
        "held": [*dict.fromkeys(holds.describe(hold) for hold in state.holds if not hold.mended)],
        "waitingFor": None if state.paused or obstacle else waits,
        "earliestFinish": finish and stamp(finish),
        "waves": [_wave(board, *pair) for pair in zip(board.cohorts, standings, strict=True)],
        "masked": [],
        "hotfixes": [_hotfix(board, hotfix) for hotfix in state.hotfixes],
        "queue": [
            {"commit": commit, **facts, "waves": arrivals.told(commit)} for commit, facts in commits.items()
        ],
    }


def progress_of(board: Board, commit: str) -> list[dict[str, Any]]:
    """Says for each wave whether it has passed a commit, and if not, when it should and what it waits for."""
    standings = [_standing(board, cohort) for cohort in board.cohorts]
    waves = _Arrivals(board, standings).told(commit)
    ahead = (Standing() if x["stage"] == "passed" else y for x, y in zip(waves, standings, strict=True))
    return [x | {"reason": y.stopped, "waitingFor": y.awaited} for x, y in zip(waves, ahead, strict=True)]


def _standing(board: Board, cohort: Cohort) -> Standing:
    wave, members, name = board.wave(cohort), board.members(cohort), cohort.wave.name
    if failure := wave.failure:
        reason = ". ".join(filter(None, (failure.reason, failure.refusal)))
        return Standing(reason, rolled_back=failure.rolled_back and not failure.refusal)
    if wave.blocked:
        return Standing(f"wave {name} can't finish {wave.edition.short}: {wave.blocked}")
    busy = {key: x for key, x in members.items() if is_under_way(x)}
    if wave.edition == wave.passed:
        first = cohort is board.cohorts[0]
        offer = Edition(board.outputs.whole_tip) if first else board.offers(cohort)[0]
        if (goal := board.outputs.forward(wave.passed, offer)) != wave.passed:
            if why := held_in(board, cohort, goal):
                undone = all(hold.firm for hold in board.state.holds)
                return Standing(f"wave {name} doesn't take {offer.short}: {why}", rolled_back=undone)
            if wave.refused:
                return Standing(f"wave {name} doesn't take {wave.refused}")
            return Standing(awaited=awaited_trials(busy, cohort, board.now) or NEXT_STEP)
    if busy:
        return Standing(awaited=awaited_trials(busy, cohort, board.now))
    if needs_approval(board, cohort):
        return Standing(awaited=f"approval of {short(wave.edition.commit)} for wave {name}")
    if due := [key for key, x in members.items() if x.due and not x.away]:
        return Standing(awaited=cohort.closed(board.now, due) or NEXT_STEP)
    if wave.edition != wave.passed:
        return Standing(awaited=NEXT_STEP)
    behind = board.outputs.unrendered(board.outputs.tip) if cohort is board.cohorts[0] else []
    return Standing(awaited=f"a render of {join_names(behind)}" if behind else None)


def _wave(board: Board, cohort: Cohort, standing: Standing) -> dict[str, Any]:
    wave = board.wave(cohort)
    if standing.stopped:
        how = "rolled back from" if standing.rolled_back and wave.failure else "stopped at"
        doing = f"{how} {wave.edition.short}"
    elif wave.edition != wave.passed:
        doing = f"working on {wave.edition.short}; waits for {standing.awaited}"
    else:
        doing = f"passed {wave.passed.short}" + (
            f"; waits for {standing.awaited}" if standing.awaited else ""
        )
    return {
        "name": cohort.wave.name,
        "commit": wave.edition.commit,
        "passed": wave.passed.commit,
        "doing": doing,
        "reason": standing.stopped,
        "waitingFor": standing.awaited,
        "clusters": [_cluster(board, name, member) for name, member in board.members(cohort).items()],
    }


def _cluster(board: Board, name: str, member: Member) -> dict[str, Any]:
    trials: list[Progress] = [x.clusters[name] for x in board.state.hotfixes if name in x.clusters]
    trial = next((x for x in trials if x.moved and not x.done), member)
    if trial.failure:
        stage = "failed"
    elif is_under_way(trial):
        stage = "soaking" if trial.soaking else "moving"
    else:
        stage = "unreachable" if member.away else "waiting" if member.due else "done"
    return {
        "name": name,
        "commit": member.edition.commit,
        "addons": dict((*member.edition.pinned, *member.edition.leaving)),
        "stage": stage,
        "message": trial.failure or member.note or member.waits,
        "workloadsUnchecked": trial.unchecked,
    }


def _hotfix_awaits(board: Board, hotfix: Hotfix) -> str | None:
    for cohort in (x for x in board.cohorts if x.wave.name not in hotfix.through):
        if hotfix.blocked or hotfix.failure:
            return None
        if hotfix.asked == cohort.wave.name and hotfix.asked not in hotfix.approved:
            return f"approval of {hotfix} for wave {cohort.wave.name}"
        trials = ((name, hotfix.clusters.get(name)) for name in cohort.clusters)
        busy = {name: trial for name, trial in trials if trial and is_under_way(trial)}
        return awaited_trials(busy, cohort, board.now) or NEXT_STEP
    return NEXT_STEP


def _hotfix(board: Board, hotfix: Hotfix) -> dict[str, Any]:
    return {
        "addons": hotfix.addons,
        "commit": hotfix.commit,
        "through": hotfix.through,
        "withdrawn": bool(hotfix.failure),
        "reason": ". ".join(filter(None, (hotfix.failure, hotfix.blocked))) or None,
        "waitingFor": _hotfix_awaits(board, hotfix),
    }


class _Arrivals:
    """Works out when each wave is through with a commit, if all is ready at once and approved in time."""

    def __init__(self, board: Board, standings: list[Standing]) -> None:
        self._board, self._standings = board, standings
        self._known: dict[tuple[str, ...], list[datetime | None]] = {}

    def told(self, commit: str) -> list[dict[str, Any]]:
        rows = zip(self._board.cohorts, self._stages(commit), self.of(commit), strict=True)
        return [
            {
                "name": x.wave.name,
                "stage": stage,
                "earliest": stamp(time) if time and stage != "passed" else None,
            }
            for x, stage, time in rows
        ]

    def of(self, commit: str) -> list[datetime | None]:
        if (stages := self._stages(commit)) not in self._known:
            self._known[stages] = [*self._times(stages)]
        return self._known[stages]

    def _stages(self, commit: str) -> tuple[str, ...]:
        older = self._board.outputs.is_older
        return tuple(
            "queued"
            if older(x.edition.commit, commit)
            else "current"
            if older(x.passed.commit, commit)
            else "passed"
            for x in map(self._board.wave, self._board.cohorts)
        )

    def _times(self, stages: tuple[str, ...]) -> Iterator[datetime | None]:
        """Yields a time for each wave, and none from the first on that has stopped."""
        board, now = self._board, self._board.now
        time: datetime | None = None if board.state.paused else now
        offered = board.outputs.tip  # a wave takes the newest that it can, and so the commit with it
        for cohort, stage, standing in zip(board.cohorts, stages, self._standings, strict=True):
            wave, members = board.wave(cohort), board.members(cohort)
            if standing.stopped and stage != "passed":
                time = None
            if time and stage != "passed":
                busy = [x for x in members.values() if is_under_way(x)]
                free = wave_ends(cohort, busy, [name for name, x in members.items() if x.due], now, now)
                time = max(time, free)
                if stage == "queued":
                    moving = board.outputs.differing(wave.edition.commit, offered)
                    time = wave_ends(cohort, [], [x for x in members if x in moving], time, now)
            offered = {"passed": wave.passed.commit, "current": wave.edition.commit}.get(stage, offered)
            yield time
