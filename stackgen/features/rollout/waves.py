"""Waves: their members, budgets and windows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, time, timedelta
from zoneinfo import ZoneInfo

from stackgen.base.durations import parse_duration
from stackgen.model.inputs.rollout import DAYS, Wave, Window
from stackgen.model.inputs.signals import Freeze, stamp


def _amount(text: str, clusters: int) -> int:
    """Returns a number of clusters, rounded up in whole numbers: in floating point 7% of 100 would be 8."""
    return -(-int(text[:-1]) * clusters // 100) if text.endswith("%") else int(text)


@dataclass
class Cohort:
    """A wave, and the clusters of one rollout that are in it."""

    wave: Wave
    clusters: list[str] = field(default_factory=list)  # those that can take the release
    skipped: dict[str, str] = field(default_factory=dict)  # those that can't, and why
    freezes: dict[str, list[Freeze]] = field(default_factory=dict)  # by cluster

    @property
    def concurrency(self) -> int:
        return _amount(self.wave.max_concurrency, len(self.clusters))

    @property
    def tolerance(self) -> int:
        return _amount(self.wave.max_failures, len(self.clusters))

    @property
    def soak(self) -> timedelta:
        return timedelta(seconds=parse_duration(self.wave.soak) or 0)

    @property
    def deadline(self) -> timedelta:
        return timedelta(seconds=parse_duration(self.wave.deadline) or 0)

    def freeze(self, now: datetime, cluster: str) -> Freeze | None:
        """Returns a freeze that holds a cluster at this time."""
        return next((x for x in self.freezes.get(cluster, ()) if x.start <= now < x.until), None)

    def opens(self, now: datetime, cluster: str) -> datetime:
        """Returns the first moment, from `now` on, at which a cluster may start to move."""
        while freeze := self.freeze(now := self._window(now), cluster):
            now = freeze.until
        return now

    def closed(self, now: datetime, clusters: Sequence[str]) -> str | None:
        """Names the freeze or window that all these clusters wait for, if they do."""
        opens, first = min((self.opens(now, name), name) for name in clusters)
        if freeze := self.freeze(now, first):
            reason = f" ({freeze.reason})" if freeze.reason else ""
            return f"the end of a freeze{reason}, at {stamp(opens)}"
        return f"the window of wave {self.wave.name}, at {stamp(opens)}" if opens > now else None

    def _window(self, now: datetime) -> datetime:
        return min((_opening(window, now) for window in self.wave.windows), default=now)


def _opening(window: Window, now: datetime) -> datetime:
    zone = ZoneInfo(window.time_zone)
    start, end = (
        timedelta(hours=int(h), minutes=int(m))
        for h, m in (text.split(":") for text in (window.start, window.end))
    )
    end += timedelta(days=end <= start)
    today = datetime.combine(now.astimezone(zone).date(), time(), zone)
    days = (today + timedelta(days=offset) for offset in range(-1, 9))
    # Arithmetic on a zoned time goes by the wall clock, as windows do.
    spans = (
        ((day + start).astimezone(UTC), (day + end).astimezone(UTC))
        for day in days
        if DAYS[day.weekday()] in (window.days or DAYS)
    )
    return next(max(opens, now) for opens, closes in spans if closes > now)
