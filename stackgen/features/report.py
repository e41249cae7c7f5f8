"""One Report for the whole fleet, from live clusters or from reports."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

from stackgen.adapters.disk.files import find_fleet
from stackgen.adapters.git import log
from stackgen.adapters.git.checkout import find_checkout
from stackgen.base.errors import InputError, Problems, StackgenError, count
from stackgen.features.rollout.fleet.setup import Setup
from stackgen.features.rollout.fleet.wording import notes, queue_rows
from stackgen.features.rollout.queries import statuses
from stackgen.features.rollout.status import headline, wave_row
from stackgen.features.verify.health.reported import reconsider, unless_old
from stackgen.features.verify.reports import read_reports
from stackgen.features.verify.verifier import Verifier, VerifyOptions
from stackgen.model.inputs.rollout import state_file
from stackgen.model.report import STATES, Report, RolloutReport, State, WaveRow, now, worst
from stackgen.model.selection import Selection

_BY_PHASE: dict[str, State] = {"running": "progressing", "paused": "paused", "finished": "ready"}
_BY_STAGE: dict[str, State] = {
    "done": "ready",
    "skipped": "ready",
    "failed": "failed",
    "unreachable": "unreachable",
}


def fleet_report(
    start: Path,
    selection: Selection,
    sources: Sequence[str],
    max_age: float,
    options: VerifyOptions,
    problems: Problems,
) -> Report:
    """Build the fleet's Report, from live clusters or from the reports in `sources`.

    Beside a checkout, reports are held against its output. Without one, only their age is checked.
    """
    try:
        root = find_fleet(start)
    except InputError:
        if not sources or selection.selector.requirements:
            raise
        found = [
            dated
            for name, dated in sorted(read_reports(sources, problems).items())
            if selection.includes(name, None)
        ]
        time: datetime = min((dated.time for dated in found), default=now())
        aged = [unless_old(each.report, (now() - each.time).total_seconds(), max_age) for each in found]
        return Report(time=time, clusters=aged)
    verifier = Verifier.load(root, selection, options)
    problems.add(verifier.warnings)
    if not sources:
        return with_rollouts(verifier.explained(verifier.check()), root)
    reports, time = read_reports(sources, problems), now()
    clusters = []
    for name, expected in verifier.expected.items():
        dated = reports.get(name)
        age = (time - dated.time).total_seconds() if dated else 0
        clusters.append(reconsider(name, expected, dated.report if dated else None, age, max_age))
    clusters = list(verifier.history.with_own_files(clusters))
    return with_rollouts(verifier.explained(Report(time=time, clusters=clusters)), root)


def with_rollouts(report: Report, root: Path) -> Report:
    """Adds the rollouts to a report. A problem with them leaves the clusters' health on the page."""
    try:
        found = statuses(root, now()) if (root / "rollouts").is_dir() or Setup.find(root) else []
    except StackgenError as error:
        return report.model_copy(update={"rollouts": [f"The rollouts can't be read: {error}"]})
    waves = ("; ".join("{}: {}, {}".format(*wave_row(wave)) for wave in x["waves"]) for x in found)
    lines = [f"{headline(status)} ({text})" for status, text in zip(found, waves, strict=True)]
    failing = {cluster.name for cluster in report.clusters if cluster.state == "failed"}
    progress = sorted(
        (_progress(status, failing, _last_change(root, status)) for status in found),
        key=lambda each: STATES.index(each.state) if each.state != "ready" else len(STATES),
    )
    return report.model_copy(update={"rollouts": lines, "progress": progress})


def _last_change(root: Path, status: dict[str, Any]) -> datetime | None:
    """Returns when a rollout's state was last committed, as far as this clone knows."""
    if not status["stack"]:
        return datetime.fromisoformat(status["changed"])
    if not (checkout := find_checkout(root)) or not checkout.commit_id():
        return None
    last = log.last_commits(checkout, "HEAD", checkout.relative(root) + state_file(status["stack"]), 1)
    return next((datetime.fromisoformat(commit.time) for commit in log.describe(checkout, last)), None)


def _progress(status: dict[str, Any], failing: set[str], changed: datetime | None) -> RolloutReport:
    """Puts a status in words. The verdicts are newer than the last step, and may know of more failures."""
    waves, troubled = [], 0
    for wave in status["waves"]:
        states = [_BY_STAGE.get(cluster["stage"], "progressing") for cluster in wave["clusters"]]
        row = dict(zip(("name", "clusters", "content", "doing"), wave_row(wave), strict=False))
        under_way = [x["name"] for x in wave["clusters"] if x["stage"] in ("moving", "soaking")]
        troubled += (failed := len(failing.intersection(under_way)))
        row["clusters"] += f"; {failed} of the {len(under_way)} under way fail now" if failed else ""
        waves.append(
            WaveRow(**row, state="failed" if failed or wave.get("reason") else worst([*states, "ready"]))
        )
    name, _, rest = headline(status).partition(": ")
    return RolloutReport(
        headline=f"{name}: {count(troubled, 'moving cluster')} failing; {rest}"
        if troubled
        else headline(status),
        state="failed" if troubled else _BY_PHASE.get(status["phase"], "failed"),
        changed=changed,
        waves=waves,
        notes=[] if status["stack"] else [*notes(status)],
        queue=[] if status["stack"] else [*queue_rows(status)],
    )
