"""What happens in a rollout, as its commits and its history tell it."""

from __future__ import annotations

from collections.abc import Callable
from datetime import datetime
from typing import NamedTuple

Clock = Callable[[], datetime]


class Event(NamedTuple):
    kind: str
    cluster: str  # or nothing, for the rollout as a whole
    detail: str
