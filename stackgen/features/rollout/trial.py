"""One cluster's way from its move to having passed or failed, in either scope."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime
from typing import Literal, Protocol

from stackgen.features.rollout.events import Event
from stackgen.features.rollout.waves import Cohort
from stackgen.model.inputs.signals import stamp


@dataclass(frozen=True)
class Evidence:
    """A verdict on the content that a cluster should now have. `pending` is anything but the other two."""

    state: Literal["ready", "failed", "pending"]
    time: datetime
    checked: datetime | None = None  # the oldest of Flux's last checks
    detail: str = ""
    source: str = ""
    disrupted: datetime | None = None  # when it last failed, or a workload went down or crashed
    unrelated: bool = False  # what is wrong may be another change's doing
    unchecked: bool = False  # its workloads were not read
    blamed: tuple[str, ...] = ()  # the addons that are at fault, if any can be named


class Trial(Protocol):
    moved: datetime | None
    soaking: datetime | None
    failure: str | None
    unrelated: bool
    unchecked: bool
    done: bool


def is_under_way(trial: Trial) -> bool:
    return bool(trial.moved) and not trial.done and not trial.failure


def observe(
    name: str, member: Trial, content: str, found: Evidence | None, cohort: Cohort, now: datetime
) -> list[Event]:
    """Takes a moved cluster through its soak, or to a failure, and returns what happened to it."""
    assert member.moved
    found = found if found and found.time >= member.moved else None
    proof = f"{found.source} at {stamp(found.time)}" if found else ""

    def fail(why: str, proof: str = "") -> list[Event]:
        if member.failure:
            return []
        member.unrelated = bool(found and found.unrelated)
        member.failure = why + ("; this may be another change's doing" if member.unrelated else "")
        member.soaking, member.done = None, False
        return [Event("failed", name, f"{member.failure} ({proof})" if proof else member.failure)]

    if found and found.state == "failed":
        return fail(found.detail or "failed", proof)
    if member.done:
        return []
    again = bool(member.soaking and found and found.disrupted and found.disrupted > member.soaking)
    if again and now > member.moved + cohort.soak + cohort.deadline:
        return fail("its soak keeps starting again, as workloads go down or crash", proof)
    member.soaking = now if again else member.soaking
    if found and found.state == "ready":
        started = again or member.soaking is None
        member.failure, member.unrelated, member.soaking = None, False, member.soaking or now
        member.unchecked = found.unchecked
        checked_since = found.checked is not None and found.checked > member.soaking
        member.done = not cohort.soak or (checked_since and now >= member.soaking + cohort.soak)
        detail = f"ready {'again ' if again else ''}on {content} ({proof})"
        return [Event("passed" if member.done else "soaking", name, detail)] if member.done or started else []
    if now > (member.soaking + cohort.soak if member.soaking else member.moved) + cohort.deadline:
        return fail(
            f"not ready within {cohort.wave.deadline}: {found.detail if found else 'no current report'}"
        )
    return []
