"""Run the agent until it is told to stop."""

from __future__ import annotations

import signal
import threading
from collections.abc import Callable
from dataclasses import dataclass

from stackgen.adapters.http_server import Server
from stackgen.base.errors import StackgenError
from stackgen.features.verify.agent import heap
from stackgen.features.verify.agent.publisher import Publisher
from stackgen.features.verify.agent.server import answer
from stackgen.features.verify.agent.state import Latest, log, without_knowledge
from stackgen.model.report import Report


@dataclass(frozen=True)
class AgentOptions:
    host: str
    port: int
    interval: float
    lifetime: float  # after which a report is no longer served
    name: str | None
    push_url: str | None
    heartbeat: float


def run(probe: Callable[[], Report], options: AgentOptions) -> None:
    """Check, serve and push until a signal comes.

    The work is done in daemon threads, so a hanging cluster or git server can't delay the exit.
    """
    heap.share_one_heap()
    stop = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stop.set())
    latest = Latest(options.lifetime)

    def check() -> None:
        try:
            latest.update(probe())
        except Exception as error:  # such as a checkout in the middle of a pull; the next round may work
            message = str(error) if isinstance(error, StackgenError) else type(error).__name__
            log("check-failed", message=message)
            latest.update(without_knowledge(latest.report, "CheckFailed", message))
        heap.tidy()

    def repeat(step: Callable[[], None], seconds: float) -> None:
        step()
        while not stop.wait(seconds):
            step()

    with Server(options.host, options.port, lambda path: answer(path, latest)) as server:
        log("started", host=options.host, port=server.server_address[1])
        threading.Thread(target=server.serve_forever, args=(0.1,), daemon=True).start()
        threading.Thread(target=repeat, args=(check, options.interval), daemon=True).start()
        if options.push_url:
            publisher = Publisher(options.push_url, options.name, options.heartbeat, latest)
            threading.Thread(
                target=repeat, args=(publisher.step, min(options.interval, 1)), daemon=True
            ).start()
        stop.wait()
        server.shutdown()
    log("stopped")
