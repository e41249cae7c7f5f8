"""What `rollout run` shows while it steps."""

from __future__ import annotations

import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from rich.console import Console
from rich.live import Live
from rich.text import Text

from stackgen.adapters.http_server import Server
from stackgen.base.errors import StackgenError
from stackgen.cli import console, shipping
from stackgen.features.rollout.metrics import answer
from stackgen.features.rollout.result import Result
from stackgen.features.rollout.runner import Latest, Runner
from stackgen.model.inputs.signals import stamp


@contextmanager
def live_display() -> Iterator[Callable[[Result], None]]:
    """Yields a function that prints a step's events, above a status that it keeps current."""
    screen = Console(stderr=True, highlight=False, soft_wrap=True)
    with Live(console=screen, transient=True, auto_refresh=False, redirect_stdout=False) as live:

        def show(result: Result) -> None:
            for line in shipping.event_lines(result):
                screen.print(Text(console.printable(line)))
            lines = shipping.news_lines(result)
            live.update(Text(console.printable("\n".join(lines))), refresh=True)

        yield show


def follow_for_ever(runner: Runner, listen: tuple[str, int]) -> None:
    """Logs events, and each problem once for as long as it lasts, until a signal ends the process."""
    latest, log, said = (
        Latest(runner.interval, time.time(), time.time()),
        console.Console().note,
        set[object](),
    )

    def show(result: Result | None, error: StackgenError | None) -> None:
        for line in shipping.event_lines(result) if result else ():
            log(f"{stamp(shipping.now())} {line}")
        problems = [*(result.warnings if result else ()), *(error.problems if error else ())]
        console.show_problems([problem for problem in problems if problem not in said])
        if said and not problems:
            log(f"{stamp(shipping.now())} The steps work again.")
        said.clear()
        said.update(problems)

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with Server(*listen, lambda path: answer(path, latest)) as server, suppress(KeyboardInterrupt):
        threading.Thread(target=server.serve_forever, daemon=True).start()
        log(f"{stamp(shipping.now())} Serving metrics on port {server.server_address[1]}.")
        runner.follow(latest, show)
