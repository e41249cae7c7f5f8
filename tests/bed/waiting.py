"""Waiting for something to become true."""

import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


def until(probe: Callable[[], T | None], what: str, timeout: float = 120) -> T:
    """Return the first true result of `probe`. The timeout only ends a hang; it measures nothing."""
    deadline = time.monotonic() + timeout
    while not (result := probe()):
        if time.monotonic() > deadline:
            raise AssertionError(f"gave up after {timeout:g}s of waiting for {what}")
        time.sleep(0.25)
    return result


def never(probe: Callable[[], object], what: str, seconds: float = 3) -> None:
    """Fail if `probe` turns true. First wait for a sign that the controllers have had their chance."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        if probe():
            raise AssertionError(f"this must not happen: {what}")
        time.sleep(0.25)
