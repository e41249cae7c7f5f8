"""The parts of a status that only the fleet's rollout has, in words."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from stackgen.base.errors import count, join_names
from stackgen.model.fleet_rollout import short

_MOST = 10


def fleet_lines(status: Mapping[str, Any]) -> Iterator[str]:
    """Yields what has stopped, what is held, the hotfixes and the queue."""
    yield from notes(status)
    yield from [f"Queue: {count(len(status['queue']), 'commit')}"] if status["queue"] else []
    yield from ("  " + "  ".join(row).rstrip() for row in queue_rows(status))


def notes(status: Mapping[str, Any]) -> Iterator[str]:
    reasons = (x["reason"] for x in status["waves"] if x["reason"] not in (None, status["reason"]))
    yield from (f"Stopped: {reason}" for reason in reasons)
    yield from (f"Held: {held}" for held in status["held"][:_MOST])
    yield from [f"and {len(status['held']) - _MOST} more are held"] if len(status["held"]) > _MOST else []
    for each in status["hotfixes"]:
        what = f"Hotfix of {join_names(each['addons'], 6)} from {short(each['commit'])}"
        if each["reason"]:
            yield f"{what}: {'withdrawn' if each['withdrawn'] else 'stopped'}. {each['reason']}"
        else:
            yield f"{what}: waits for {each['waitingFor']}"


def queue_rows(status: Mapping[str, Any]) -> Iterator[list[str]]:
    """Yields a commit, its subject and its arrival, oldest first. Of a long queue it has the two ends."""
    queue = status["queue"]
    for index, each in enumerate(queue):
        if index < _MOST // 2 or index >= len(queue) - _MOST // 2:
            yield [short(each["commit"]), each["subject"], f"({arrival_text(each['waves'])})"]
        elif index == _MOST // 2:
            yield [f"and {len(queue) - _MOST} more", "", ""]


def arrival_text(waves: Sequence[Mapping[str, Any]]) -> str:
    """Says in which wave a commit is, and when it should be everywhere."""
    if not (left := [wave for wave in waves if wave["stage"] != "passed"]):
        return "it has passed every wave"
    where = f"{'in' if left[0]['stage'] == 'current' else 'queued for'} wave {left[0]['name']}"
    if stuck := [wave["name"] for wave in left if not wave["earliest"]]:
        return f"{where}; no arrival while wave {stuck[0]} stands still"
    return f"{where}; everywhere by {left[-1]['earliest']} at the earliest"


def arrival_lines(found: Mapping[str, Any]) -> Iterator[str]:
    """Yields where a commit is, and a line for each wave."""
    if not found["commit"]:
        yield "No output has that commit yet: it is not rendered, or it changes nothing."
        return
    yield f"{short(found['commit'])}: {arrival_text(found['waves'])}"
    width = max(len(wave["name"]) for wave in found["waves"])
    for wave in found["waves"]:
        why = wave["reason"] or (wave["waitingFor"] and f"waits for {wave['waitingFor']}")
        cells = (f"{wave['name']:{width}}", f"{wave['stage']:7}", wave["earliest"], why)
        yield "  " + "  ".join(filter(None, cells)).rstrip()
