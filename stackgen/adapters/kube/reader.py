"""Read many clusters at once, so that none can hold up the others."""

from __future__ import annotations

import queue
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from stackgen.adapters.kube.connection import Connection, Credentials
from stackgen.adapters.kube.failure import ReadError
from stackgen.adapters.kube.kubeconfig import Context
from stackgen.model.report import Verdict

_AT_ONCE = 8
_MOST_AT_ONCE = 256
_SLOW = 1.0  # seconds after which a cluster is taken to be waiting, and gives its turn to two others
_PATIENCE = 5.0  # the same while others answer or its plugin runs: it may only be short of processor time
_GRACE = 1.0

T = TypeVar("T")


class Reader:
    def __init__(self) -> None:
        self._credentials = Credentials()

    def read_all(
        self,
        names: Sequence[str],
        lookup: Callable[[str], Context],
        take: Callable[[str, Connection], T],
        seconds: float,
        end: float | None = None,
    ) -> Iterator[tuple[str, T | Verdict]]:
        """Yield what `take` reads of each cluster, or why it can't. Each gets `seconds`, up to `end`.

        The threads are daemons and are given up on: no socket timeout bounds DNS or a trickling answer.
        """
        results: queue.SimpleQueue[tuple[str, T | Verdict]] = queue.SimpleQueue()
        waiting, running = list(dict.fromkeys(names))[::-1], dict[str, tuple[float, float]]()

        def read(name: str, deadline: float) -> None:
            results.put((name, self._read(name, lookup, take, deadline)))

        answered = 0.0
        while waiting or running:
            moment = time.monotonic()
            for _ in range(min(self._room(running, moment, answered), len(waiting))):
                name, deadline = waiting.pop(), min(moment + seconds, end or moment + seconds)
                running[name] = moment, deadline
                threading.Thread(target=read, args=(name, deadline), daemon=True).start()
            try:
                name, reading = results.get(timeout=0.1)
                answered = answered if isinstance(reading, Verdict) else time.monotonic()
                if running.pop(name, None):
                    yield name, reading
            except queue.Empty:
                for name in [name for name, (_, deadline) in running.items() if deadline + _GRACE < moment]:
                    del running[name]
                    yield (
                        name,
                        ReadError(
                            "Timeout", "the cluster did not answer in time", "check the network"
                        ).verdict,
                    )

    def _room(self, running: dict[str, tuple[float, float]], moment: float, answered: float) -> int:
        """Return how many more reads may start.

        Few run while clusters answer, since each holds memory, and many while they don't.
        """
        if moment - answered < _SLOW:
            return _AT_ONCE - sum(moment - start < _PATIENCE for start, _ in running.values())
        ages = {name: moment - start for name, (start, _) in running.items()}
        signing_in = [ages.pop(name) for name in list(ages) if name in self._credentials.running]
        active = sum(age < _SLOW for age in ages.values())
        slow = len(ages) - active
        active += sum(age < _PATIENCE for age in signing_in)
        return min(_AT_ONCE + slow - active, _MOST_AT_ONCE - len(running))

    def connect(self, context: Context, deadline: float) -> Connection:
        """Return a connection that shares this reader's credentials."""
        return Connection(context, self._credentials, deadline)

    def _read(
        self,
        name: str,
        lookup: Callable[[str], Context],
        take: Callable[[str, Connection], T],
        deadline: float,
    ) -> T | Verdict:
        try:
            with self.connect(lookup(name), deadline) as connection:
                return take(name, connection)
        except ReadError as error:
            return error.verdict
        except Exception as error:  # whatever one server sends must not end the run for the others
            return ReadError(
                "BadResponse", f"the answer is not Flux's ({type(error).__name__})", "check the server"
            ).verdict
