"""Step again and again: until the rollouts are over, or for ever."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import NoReturn

from stackgen.base.errors import ExternalError, StackgenError
from stackgen.features.rollout.result import Result

_LONGEST_STEP = 1800  # seconds


@dataclass
class Latest:
    """This is what a runner knows of its steps."""

    interval: float
    started: float
    tried: float  # when a step last ended, in whatever way
    result: Result | None = None
    stepped: float | None = None  # when one last ended with no error
    errors: int = 0

    @property
    def is_alive(self) -> bool:
        return time.time() < self.tried + self.interval + _LONGEST_STEP


@dataclass(frozen=True)
class Runner:
    step: Callable[[], Result]
    pull: Callable[[], None]
    interval: float

    def run(
        self, goes_on: Callable[[Result], bool], seconds: float | None, show: Callable[[Result], None]
    ) -> Result:
        """Steps while `goes_on` says so and time is left. Returns the last result, and shows the others."""
        end = time.monotonic() + (seconds or float("inf"))
        while goes_on(result := self.step()) and time.monotonic() < end:
            show(result)
            time.sleep(max(0, min(self.interval, end - time.monotonic())))
            self.pull()
        return result

    def follow(self, latest: Latest, show: Callable[[Result | None, StackgenError | None], None]) -> NoReturn:
        """Steps for ever. An error is shown and counted, and the next step tries again."""
        while True:
            result, error = None, None
            try:
                self.pull()
                latest.result = result = self.step()
                result.raise_errors()
                latest.stepped = time.time()
            except StackgenError as failure:
                error = failure
            except OSError as failure:
                error = ExternalError(str(failure))
            latest.errors += bool(error)
            latest.tried = time.time()
            show(result, error)
            time.sleep(self.interval)
