"""One Report for the whole fleet, from live clusters or from reports."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

from stackgen.adapters.disk.files import find_fleet
from stackgen.base.errors import InputError, Problems
from stackgen.features.rollout.queries import statuses
from stackgen.features.rollout.status import headline, wave_row
from stackgen.features.verify.health.reported import reconsider, unless_old
from stackgen.features.verify.reports import read_reports
from stackgen.features.verify.verifier import Verifier, VerifyOptions
from stackgen.model.report import Report, now
from stackgen.model.selection import Selection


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
    """A problem with the rollouts must not take the clusters' health off the page."""
    try:
        lines = []
        for status in statuses(root, now()) if (root / "rollouts").is_dir() else ():
            waves = "; ".join("{}: {}, {}".format(*wave_row(wave)) for wave in status["waves"])
            lines.append(f"{headline(status)} ({waves})")
    except InputError as error:
        lines = [f"The rollouts can't be read: {error}"]
    return report.model_copy(update={"rollouts": lines})
