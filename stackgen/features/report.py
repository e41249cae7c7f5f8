"""One Report for the whole fleet, from live clusters or from reports."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

from stackgen.adapters.disk.files import find_fleet
from stackgen.base.errors import InputError, Problems, StackgenError
from stackgen.features.rollout.fleet.setup import Setup
from stackgen.features.rollout.fleet.wording import notes, queue_rows
from stackgen.features.rollout.queries import statuses
from stackgen.features.rollout.status import headline, wave_row
from stackgen.features.verify.health.reported import reconsider, unless_old
from stackgen.features.verify.reports import read_reports
from stackgen.features.verify.verifier import Verifier, VerifyOptions
from stackgen.model.report import Report, RolloutReport, State, WaveRow, now, worst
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
    return report.model_copy(update={"rollouts": lines, "progress": [*map(_progress, found)]})


def _progress(status: dict[str, Any]) -> RolloutReport:
    waves = []
    for wave in status["waves"]:
        states = [_BY_STAGE.get(cluster["stage"], "progressing") for cluster in wave["clusters"]]
        row = dict(zip(("name", "clusters", "content", "doing"), wave_row(wave), strict=False))
        waves.append(WaveRow(**row, state=worst([*states, "failed" if wave.get("reason") else "ready"])))
    return RolloutReport(
        headline=headline(status),
        state=_BY_PHASE.get(status["phase"], "failed"),
        waves=waves,
        notes=[] if status["stack"] else [*notes(status)],
        queue=[] if status["stack"] else [*queue_rows(status)],
    )
