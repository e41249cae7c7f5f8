"""A spoke's verdict in two halves: Flux's objects from its hub, and workloads from an agent on the spoke."""

from __future__ import annotations

from datetime import datetime, timedelta

from stackgen.features.verify.health.cluster import revised, summarise
from stackgen.features.verify.health.running import NO_WAY_TO_SPOKE, deletion, worsened
from stackgen.features.verify.health.workload import PATIENCE, last_disrupted, workload_verdict
from stackgen.model.live import Key
from stackgen.model.report import AddonReport, ClusterReport, Verdict
from stackgen.model.workloads import Workloads

_OLDEST = timedelta(minutes=30)


def judge_workloads(spoke: str, workloads: Workloads, now: datetime) -> ClusterReport:
    """Report a spoke's workloads alone, with an entry for each object on the hub that applied some."""
    entries: dict[str, list[Key]] = {}
    for owner in sorted(workloads.by_owner):
        entries.setdefault(owner.name.removeprefix(f"{spoke}-"), []).append(owner)
    addons = []
    for name, owners in sorted(entries.items()):
        found = [each for owner in owners for each in workloads.by_owner[owner]]
        entry = AddonReport(
            name=name,
            state="ready",
            disrupted=max(filter(None, (last_disrupted(each, now) for each in found)), default=None),
            down=tuple(sorted(str(each.key) for each in found if each.down)),
            spoke_workloads={str(x): sorted(str(w.key) for w in workloads.by_owner[x]) for x in owners},
        )
        addons.append(
            worsened(entry, [*filter(None, (workload_verdict(x, now, PATIENCE) for x in found))], [])
        )
    facts = {"workloads_only": True, "workloads_unchecked": workloads.unchecked}
    return summarise(spoke, [], addons).model_copy(update=facts)


def joined(hub: ClusterReport, hub_time: datetime, own: ClusterReport, own_time: datetime) -> ClusterReport:
    """Add the report of the agent on a spoke to the hub's, if that lacks nothing but those workloads."""
    if hub.workloads_unchecked != NO_WAY_TO_SPOKE:
        return hub
    unchecked = "the last report of its agent is old" if hub_time - own_time > _OLDEST else None
    if unchecked := unchecked or own.workloads_unchecked:
        return hub.model_copy(update={"workloads_unchecked": unchecked})
    entries = {owner: entry for entry in own.addons for owner in entry.spoke_workloads or ()}
    addons = [_joined_addon(addon, entries, own_time) for addon in hub.addons]
    return revised(hub, hub.problems, addons).model_copy(update={"workloads_unchecked": None})


def _joined_addon(addon: AddonReport, entries: dict[str, AddonReport], time: datetime) -> AddonReport:
    if not addon.spoke_workloads or addon.state in ("paused", "unreachable") or addon.blocked_by:
        return addon
    mine = [entries[owner] for owner in addon.spoke_workloads if owner in entries]
    present = {key for entry in mine for keys in (entry.spoke_workloads or {}).values() for key in keys}
    # The agent can't tell which content is down, so new content first gets its time.
    settled = addon.good and (not addon.received or time >= addon.received + PATIENCE)
    verdicts = [
        Verdict(state=x.state if settled else "progressing", reason=x.reason, message=x.message, hint=x.hint)
        for x in mine
        if not x.good
    ]
    verdicts += [
        deletion(key, f"a forced reconciliation of {owner}")
        for owner, keys in addon.spoke_workloads.items()
        for key in keys
        if addon.good and key not in present
    ]
    update = {
        "disrupted": max(filter(None, (each.disrupted for each in (addon, *mine))), default=None),
        "down": tuple(key for each in (addon, *mine) for key in each.down),
        "checked": addon.checked and min(addon.checked, time),
        "passed": addon.passed or tuple(filter(None, [addon.revision] if verdicts else [])),
    }
    return worsened(addon, verdicts, []).model_copy(update=update)
