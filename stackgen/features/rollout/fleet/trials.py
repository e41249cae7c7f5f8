"""What the gates say of the clusters that have moved, and what it means for one to pass."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace

from stackgen.base.errors import join_names
from stackgen.features.rollout.evidence import Subject, with_dependants
from stackgen.features.rollout.fleet.board import Board, Eyes
from stackgen.features.rollout.fleet.holds import lift
from stackgen.features.rollout.trial import Evidence, observe
from stackgen.features.rollout.waves import Cohort
from stackgen.model.fleet_rollout import Member, Progress
from stackgen.output.staged.content import OWN


def without_soak(cohort: Cohort) -> Cohort:
    return replace(cohort, wave=cohort.wave.model_copy(update={"soak": "0"}))


def follow(board: Board, name: str, progress: Progress, found: Evidence | None, cohort: Cohort) -> bool:
    """Takes one trial a step further, and tells whether the cluster has just passed."""
    was_done, edition = progress.done, board.state.clusters[name].edition
    leaving = [addon for addon, _ in edition.leaving if addon not in board.immediate(name)]
    if found and found.state == "ready" and leaving:
        found = replace(found, state="pending", detail=f"{join_names(leaving)} is still to be removed")
    events = observe(name, progress, edition.short, found, cohort, board.now)
    if any(event.kind == "failed" for event in events):
        progress.blamed = list(found.blamed if found else ())
    board.events += events
    return progress.done and not was_done


def observe_waves(board: Board, eyes: Eyes, *, only_failures: bool = False) -> None:
    """Judges each cluster that has not passed, and watches the others until their change has crossed."""
    crossed = board.wave(board.cohorts[-1]).passed
    moved = [
        (name, x, cohort) for cohort in board.cohorts for name, x in board.members(cohort).items() if x.moved
    ]
    ahead = [name for name, x, _ in moved if x.done and board.outputs.forward(crossed, x.good) != crossed]
    troubled = set(eyes.in_trouble(ahead))
    moved = [(name, x, cohort) for name, x, cohort in moved if not x.done or name in troubled]
    board.read_ahead([name for name, _, _ in moved], versions=False)
    subjects = {
        subject: (member, cohort)
        for name, member, cohort in moved
        if (subject := _subject(board, name, member, cohort))
    }
    evidence, passed = eyes.judge([*subjects]), []
    for subject, (member, cohort) in subjects.items():
        name, found = subject.cluster, evidence.get(subject)
        if (only_failures or member.done or board.expedited(name)) and not (
            found and found.state == "failed"
        ):
            continue
        if member.done and found and found.unrelated:
            continue
        if follow(board, name, member, found, without_soak(cohort) if member.returned else cohort):
            passed.append(name)
        elif subject.passed and member.failure:
            _take_back_pass(board, name, member, subject.own)
    sights = eyes.sights(passed)
    board.read_ahead(passed, versions=True)
    for name in passed:
        note_pass(board, name, sights[name].unwell if name in sights else None)


def _subject(board: Board, name: str, member: Member, cohort: Cohort) -> Subject | None:
    if not (content := board.outputs.content(name, member.edition)):
        return None
    hotfixed = with_dependants(board.expedited(name), content.state)
    others = board.immediate(name) | hotfixed | dict(member.edition.leaving).keys()
    if member.done:
        own = board.outputs.changed(name, board.wave(board.cohorts[-1]).passed, member.good) - others
        own -= set(member.unwell)
        watched = with_dependants(own, content.state) - others - set(member.unwell)
        return Subject(name, own, watched, passed=True, removes=False, pauses=True) if own else None
    own = set(member.trying) - others
    watched = own | content.addons.keys() - others - set(member.unwell)
    checks = () if hotfixed else cohort.wave.checks
    removes = any(addon != OWN and addon not in content.addons for addon in member.trying)
    return Subject(name, own, watched, checks=checks, removes=removes, pauses=True)


def _take_back_pass(board: Board, name: str, member: Member, own: Collection[str]) -> None:
    """Makes the edition before the last the one to go back to, since the last has failed after all."""
    member.proven, member.good, member.prior = bool(member.prior), member.prior or member.good, None
    member.trying, member.ailing = (
        sorted({*member.blamed, *board.outputs.changed(name, member.good, member.edition)} & set(own)),
        [],
    )


def note_pass(board: Board, name: str, unwell: Collection[str] | None) -> None:
    """Makes a cluster's edition the one to go back to. `unwell` is None if no verdict came with that."""
    member, outputs = board.state.clusters[name], board.outputs
    moved = outputs.changed(name, member.good, member.edition)
    # An immediate addon is `good` only once it was seen, since a stop may wait for that.
    unseen = {x for x in moved & board.immediate(name) if unwell is None or x in unwell} if moved else set()
    good = member.edition.settled.pin({addon: member.good.of(addon) for addon in unseen})
    if unwell is not None:
        if member.proven and moved - board.immediate(name):
            member.prior = member.good
        member.proven, member.returned, member.unwell = True, None, sorted(unwell)
        member.trying, member.ailing, member.blamed, member.turn = [], [], [], 0
        lift(board, name, None, unwell)
    member.good = good
