"""When Python looks for cycles of garbage. Each look goes through all that was made since the last."""

from __future__ import annotations

import gc


def collect_seldom() -> None:
    """Suits every command: loading makes many small objects, and no garbage."""
    gc.set_threshold(50_000, 20, 20)


def collect_late() -> None:
    """Suits a command that does one thing and ends. A thousand clusters then need no look at all."""
    gc.set_threshold(500_000, 20, 20)
