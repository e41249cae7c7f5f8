"""Some addons, sent through the waves ahead of the queue."""

from __future__ import annotations

from collections.abc import Sequence

from stackgen.base.errors import join_names
from stackgen.features.rollout.evidence import Subject, with_dependants
from stackgen.features.rollout.fleet.board import Board, Eyes
from stackgen.features.rollout.fleet.failures import go_back, refused
from stackgen.features.rollout.fleet.holds import add_holds, lift
from stackgen.features.rollout.fleet.removals import in_order
from stackgen.features.rollout.fleet.stops import worse
from stackgen.features.rollout.fleet.trials import follow, without_soak
from stackgen.features.rollout.trial import is_under_way
from stackgen.features.rollout.waves import Cohort
from stackgen.model.fleet_rollout import Edition, Hold, Hotfix, HotfixProgress, short
from stackgen.output.guard.wording import describe


def with_hotfix(board: Board, hotfix: Hotfix, edition: Edition) -> Edition:
    """Returns an edition with the hotfix's addons, but for those that it has from a newer commit."""
    edition = edition.settled
    return edition.pin({x: board.outputs.newest((edition.of(x), hotfix.commit)) for x in hotfix.addons})


def obstacle(board: Board, hotfix: Hotfix, name: str) -> str | None:
    """Says why a cluster can't have a hotfix."""
    member, outputs = board.state.clusters[name], board.outputs
    target = with_hotfix(board, hotfix, member.edition)
    moving = outputs.changed(name, member.edition, target)
    for have in (member.edition, member.good) if moving else ():
        for addon in sorted(worse(board, name, have, target, moving.__contains__)):
            return f"{addon} would skip an earlier commit that the cluster must run first"
    return outputs.flaw(name, target)


def observe_hotfixes(board: Board, eyes: Eyes, *, only_failures: bool = False) -> None:
    """Judges the clusters that hotfixes have moved, and withdraws those that fail too often."""
    for hotfix in [each for each in board.state.hotfixes if not each.failure]:
        moved = [
            (name, hotfix.clusters[name], x)
            for x in board.cohorts
            for name in x.clusters
            if name in hotfix.clusters and hotfix.clusters[name].moved
        ]
        troubled = set(eyes.in_trouble([name for name, trial, _ in moved if trial.done]))
        subjects = {
            _subject(board, hotfix, name, trial, cohort): (trial, cohort)
            for name, trial, cohort in moved
            if not trial.done or name in troubled
        }
        evidence = eyes.judge([*subjects])
        for subject, (trial, cohort) in subjects.items():
            found = evidence.get(subject)
            if (only_failures or trial.done) and not (
                found and found.state == "failed" and not found.unrelated
            ):
                continue
            if follow(board, subject.cluster, trial, found, cohort if hotfix.soak else without_soak(cohort)):
                _note_pass(board, hotfix, subject.cluster)
        for cohort in board.cohorts:
            trials = {name: trial for name, trial, its in moved if its is cohort}
            failed = [name for name, trial in trials.items() if trial.failure]
            if len(failed) > cohort.tolerance or (failed and len(failed) == len(cohort.clusters)):
                withdraw(
                    board,
                    hotfix,
                    f"{join_names(failed)} failed with {hotfix}: {trials[failed[0]].failure}",
                    failed,
                )
                break


def _subject(board: Board, hotfix: Hotfix, name: str, trial: HotfixProgress, cohort: Cohort) -> Subject:
    member = board.state.clusters[name]
    content, version = board.outputs.content(name, member.edition), board.outputs.version
    own = {
        x for x in hotfix.addons if version(name, member.edition.of(x), x) == version(name, hotfix.commit, x)
    }
    around = set(content.addons) if content else set()
    if content and (trial.done or (member.moved and not member.done)):  # others may be the wave's doing
        around = with_dependants(own, content.state)
    watched = own | around - set(trial.unwell) - board.immediate(name)
    checks = [check for check in cohort.wave.checks if check.name not in trial.excused]
    removes = not content or any(addon not in content.addons for addon in hotfix.addons)
    return Subject(name, own, watched, passed=trial.done, checks=checks, removes=removes, pauses=True)


def _note_pass(board: Board, hotfix: Hotfix, name: str) -> None:
    member = board.state.clusters[name]
    member.good, member.turn = with_hotfix(board, hotfix, member.good), 0
    member.prior = member.prior and with_hotfix(board, hotfix, member.prior)
    member.unwell, member.ailing = (
        [x for x in each if x not in hotfix.addons] for each in (member.unwell, member.ailing)
    )
    lift(board, name, hotfix.addons, ())
    if member.moved and not member.done:  # its wave's trial has had to wait
        member.moved, member.soaking = board.now, None


def withdraw(board: Board, hotfix: Hotfix, reason: str, failed: Sequence[str | None]) -> None:
    """Takes a hotfix, and nothing else, off the clusters that have it, and holds it."""
    state, outputs, stuck = board.state, board.outputs, {}
    hotfix.failure, hotfix.blocked = reason, None
    board.say("halted", "", reason)
    board.say("rolled-back", "", f"{hotfix} is withdrawn")
    befores = {
        x: trial.before for x, trial in hotfix.clusters.items() if trial.before and x in state.clusters
    }
    for cluster in failed or [None]:
        base = befores[cluster] if cluster else board.wave(board.cohorts[-1]).passed
        place = {"cluster": cluster, "wave": cluster and state.clusters[cluster].wave}
        add_holds(
            board,
            (
                Hold(addon=x, commit=hotfix.commit, before=base.of(x), firm=True, **place)
                for x in hotfix.addons
            ),
        )
    for name, before in befores.items():
        member = state.clusters[name]
        target = _without(hotfix, member.edition.settled, before)
        if why := outputs.flaw(name, target) or next(iter(describe(refused(board, name, target))), None):
            stuck[name] = why
            continue
        member.good = _without(hotfix, member.good, before)
        member.prior = member.prior and _without(hotfix, member.prior, before)
        if not outputs.changed(name, member.edition, target):
            board.ship(name, target)
        elif member.moved and not member.done:  # its wave's trial goes on, with what it had
            board.ship(name, in_order(board, name, target))
            member.moved, member.soaking = board.now, None
            member.trying = sorted(
                {*member.trying, *outputs.changed(name, member.good, target)} - board.immediate(name)
            )
            board.say("returned", name, f"without {hotfix}")
        else:
            go_back(board, name, target)
    if stuck:
        hotfix.blocked = f"{join_names([*stuck])} can't go back: {next(iter(stuck.values()))}"
        board.say("blocked", "", hotfix.blocked)
    hotfix.clusters = {}


def _without(hotfix: Hotfix, edition: Edition, before: Edition) -> Edition:
    pinned = dict(edition.pinned)
    return edition.pin({x: before.of(x) for x in hotfix.addons if pinned.get(x) == hotfix.commit})


def advance_hotfixes(board: Board, eyes: Eyes) -> None:
    """Moves each hotfix on. It passes halts, freezes and windows, but no approval."""
    for hotfix in [each for each in board.state.hotfixes if not each.failure]:
        hotfix.blocked = None
        if all(x.wave.name in hotfix.through or _cross(board, eyes, hotfix, x) for x in board.cohorts):
            board.state.hotfixes.remove(hotfix)
            board.say("finished", "", f"{hotfix} has crossed the fleet")


def _cross(board: Board, eyes: Eyes, hotfix: Hotfix, cohort: Cohort) -> bool:
    """Moves what may move of one wave, and tells whether the hotfix is through it."""
    name, due = (
        cohort.wave.name,
        [x for x in cohort.clusters if x not in hotfix.clusters and _needs(board, hotfix, x)],
    )
    if due and cohort.wave.approval and name not in hotfix.approved:
        if hotfix.asked != name:
            hotfix.asked = name
            board.say("approval", "", f"wave {name} waits for approval of {hotfix}")
        return False
    trials = [hotfix.clusters[x] for x in cohort.clusters if x in hotfix.clusters]
    free, away = cohort.concurrency - sum(map(is_under_way, trials)), []
    while due and free > 0:
        batch, due = due[:free], due[free:]
        sights = eyes.sights(batch)
        away += [x for x in batch if x not in sights]
        if len(away) + sum(bool(x.failure) for x in trials) > cohort.tolerance:
            hotfix.blocked = f"{join_names(away)} can't be reached"
            return False
        for cluster, sight in sights.items():
            if why := obstacle(board, hotfix, cluster):
                hotfix.blocked = f"on {cluster}, {why}"
                continue
            trials.append(_start(board, eyes, hotfix, cohort, cluster, sorted(sight.unwell)))
            free -= 1
    if due or hotfix.blocked or any(map(is_under_way, trials)):
        return False
    if (
        (away or any(x.failure for x in trials))
        and not any(x.moved and x.done for x in trials)
        and board.later(cohort)
    ):
        hotfix.blocked = f"it has passed on no cluster of wave {name}"
        return False
    hotfix.through = [*hotfix.through, name]
    return True


def _needs(board: Board, hotfix: Hotfix, name: str) -> bool:
    """Tells whether a cluster has yet to pass a hotfix. One that has passed its content is pinned to that."""
    member, outputs = board.state.clusters[name], board.outputs
    target = with_hotfix(board, hotfix, member.edition)
    current = [x for x in hotfix.addons if target.of(x) == hotfix.commit]
    if not outputs.stored(name, hotfix.commit) or not outputs.content(name, target):
        return False
    if any(
        outputs.changed(name, have, target).intersection(current) for have in (member.edition, member.good)
    ):
        return True
    if target != member.edition.settled:
        hotfix.clusters[name] = HotfixProgress(done=True, before=member.edition.settled)
        member.edition = Edition(target.commit, target.pinned, member.edition.leaving)
        member.good, member.turn = member.good.pin(dict.fromkeys(current, hotfix.commit)), 0
    return False


def _start(
    board: Board, eyes: Eyes, hotfix: Hotfix, cohort: Cohort, name: str, unwell: list[str]
) -> HotfixProgress:
    before = board.state.clusters[name].edition.settled
    excused = eyes.failing_checks(name, cohort.wave.checks)
    trial = hotfix.clusters[name] = HotfixProgress(before=before, unwell=unwell, excused=excused)
    board.ship(name, in_order(board, name, with_hotfix(board, hotfix, before)))
    board.begin(trial)
    passing = f", past the failing check {join_names(excused)}" if excused else ""
    what = f"{join_names(hotfix.addons, 6)} from {short(hotfix.commit)}"
    board.say("moved", name, f"{what}, as a hotfix in wave {cohort.wave.name}{passing}")
    return trial
