"""What a rehearsal shows while it runs."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import contextmanager

import rich.console
from rich.live import Live
from rich.text import Text

from stackgen.base.errors import join_names
from stackgen.cli.console import Console

_STYLES = {"failing": "red", "working": "yellow", "waiting": "dim", "ready": "green"}


class StageDisplay(Console):
    """On a terminal, it keeps the state of each addon current. Elsewhere it prints a line for each stage."""

    def __init__(self) -> None:
        super().__init__()
        self._live: Live | None = None
        self._stage = "", ""
        self._since = time.monotonic()

    def stage(self, cluster: str, doing: str, addons: dict[str, str]) -> None:
        if (cluster, doing) != self._stage:
            self._stage, self._since = (cluster, doing), time.monotonic()
            if not self._terminal:
                self.note(f"{cluster}: {doing}…")
        if self._terminal:
            text = Text(f"{cluster}: {doing}… {time.monotonic() - self._since:.0f}s", style="bold")
            for state, style in _STYLES.items():
                if names := sorted(name for name in addons if addons[name] == state):
                    text.append(f"\n  {state:8}{join_names(names, 12)}", style=f"not bold {style}")
            if not self._live:
                screen = rich.console.Console(stderr=True, highlight=False)
                self._live = Live(console=screen, transient=True, auto_refresh=False, redirect_stdout=False)
                self._live.start()
            self._live.update(text, refresh=True)

    def progress(self, doing: str, done: int, total: int) -> None:
        if not self._live:
            super().progress(doing, done, total)

    def clear(self) -> None:
        if self._live:
            self._live.stop()
            self._live = None


@contextmanager
def stage_display() -> Iterator[StageDisplay]:
    display = StageDisplay()
    try:
        yield display
    finally:
        display.clear()
