"""A verdict made elsewhere, held against the output here."""

from __future__ import annotations

from stackgen.base.durations import format_duration
from stackgen.features.verify.health.addon import OUTDATED
from stackgen.features.verify.health.cluster import (
    NOT_RENDERED,
    overruled,
    revised,
    summarise,
    waiting_addons,
    without_evidence,
)
from stackgen.features.verify.health.objects import progressing
from stackgen.model.live import Expected
from stackgen.model.report import AddonReport, ClusterReport, Verdict

_CLOCK_SKEW = 300


def _silent(reason: str, message: str) -> Verdict:
    return Verdict(state="unreachable", reason=reason, message=message, hint="check its agent")


def unless_old(report: ClusterReport, age: float, max_age: float) -> ClusterReport:
    """Overrule a report that is too old, since an agent that stops leaves its last good answer behind."""
    if -_CLOCK_SKEW <= age <= max_age:
        return report
    when = f"{format_duration(age)} old" if age > 0 else "from the future"
    return overruled(report, _silent("OldReport", f"its last report is {when}"))


def reconsider(
    name: str, expected: Expected | None, report: ClusterReport | None, age: float, max_age: float
) -> ClusterReport:
    """Hold an agent's report against the output, which may be newer than what its root applied."""
    if not expected:
        return summarise(name, [NOT_RENDERED], [])
    if not report:
        return without_evidence(expected, _silent("NoReport", "it has no report"))
    report = unless_old(report, age, max_age)
    problems = list(report.problems)
    own = Verdict(state=report.state, reason=report.reason, message=report.message, hint=report.hint)
    if report.state == "unreachable":
        return without_evidence(expected, own)
    if not report.good and not problems and all(addon.good for addon in report.addons):
        problems.append(own)
    reported, addons = {addon.name: addon for addon in report.addons}, []
    for wanted in expected.addons:
        addon = reported.pop(wanted.name, None)
        if not addon:
            addon = AddonReport(
                name=wanted.name, state="missing", reason="NotFound", message="it is not in the report"
            )
        elif addon.digest != wanted.digest and addon.state not in ("missing", "unreachable"):
            addon = addon.model_copy(update=vars(OUTDATED))
        addons.append(addon.model_copy(update={"expected_digest": wanted.digest}))
    leftovers = reported.keys() - dict(expected.waiting)
    problems += [progressing("Leftover", f"the removed addon {x} is still there") for x in sorted(leftovers)]
    return revised(report, problems, [*addons, *waiting_addons(expected)])
