"""Map over clusters on every core. Workers are forked, so they share the loaded fleet."""

from __future__ import annotations

import gc
import os
import signal
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Protocol, TypeVar

from stackgen.adapters.memory import collect_seldom
from stackgen.base.errors import ExternalError

T = TypeVar("T")
R = TypeVar("R")

_BATCH = 16
_MOST_WORKERS = 8


class Reporter(Protocol):
    def note(self, text: str) -> None: ...

    def progress(self, doing: str, done: int, total: int) -> None: ...


def map_all(work: Callable[[T], R], items: Sequence[T], doing: str, reporter: Reporter) -> list[R]:
    """Runs `work` on each item, and returns the results in the order of `items`."""
    return map_batches(lambda batch: [*map(work, batch)], items, doing, reporter)


def map_batches(
    work: Callable[[Sequence[T]], list[R]], items: Sequence[T], doing: str, reporter: Reporter
) -> list[R]:
    """Runs `work` on a few items at a time, and returns one result for each item, in order."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    workers = min(cores, _MOST_WORKERS, len(items) // (2 * _BATCH))
    results: list[R] = []
    alone = (
        result for start in range(0, len(items), _BATCH) for result in work(items[start : start + _BATCH])
    )
    for result in _forked(work, items, workers) if workers > 1 else alone:
        results.append(result)
        reporter.progress(doing, len(results), len(items))
    return results


def _forked(work: Callable[[Sequence[T]], list[R]], items: Sequence[T], workers: int) -> Iterator[R]:
    """Yields the results of forked workers, in order.

    A pool's workers would outlive a killed parent, and keep its lock. These end with their pipe.
    """
    import multiprocessing
    from multiprocessing.connection import wait

    context = multiprocessing.get_context("fork")
    starts = range(0, len(items), _BATCH)
    readers: list[Any] = []

    def serve(share: range, writer: Any) -> None:
        gc.freeze()  # or collecting would copy every page that the fleet is on
        collect_seldom()
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
        for reader in readers:
            reader.close()
        for start in share:
            try:
                writer.send((start, work(items[start : start + _BATCH])))
            except Exception as error:
                writer.send((start, error))
                return

    processes = []
    try:
        for number in range(workers):
            reader, writer = context.Pipe(duplex=False)
            readers.append(reader)
            processes.append(context.Process(target=serve, args=(starts[number::workers], writer)))
            processes[-1].start()
            writer.close()
        arrived: dict[int, Any] = {}
        for start in starts:
            while start not in arrived:
                if not readers:
                    raise ExternalError(
                        "a worker process died", hint="check for memory, then run the command again"
                    )
                ready: Any
                for ready in wait(readers):
                    try:
                        arrived.update([ready.recv()])
                    except (EOFError, OSError):
                        readers.remove(ready)
            if isinstance(batch := arrived.pop(start), Exception):
                raise batch
            yield from batch
    finally:
        for process in processes:
            process.kill()
            process.join()
