"""Tell webhooks what a rollout has done. A failure warns, and holds nothing up."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from datetime import datetime
from html import escape
from pathlib import Path
from typing import Any, get_args

from pydantic import TypeAdapter, ValidationError

from stackgen.base.errors import InputError, Mark, Problems, redact
from stackgen.features.rollout.events import Event
from stackgen.features.rollout.status import name_of
from stackgen.model.inputs.signals import Notable, Notice, Notify

_MOST_UNSENT = 50
_LEAD_TO_APPROVAL = ("promoted", "passed", "failed", "resumed", "approved")


def notices_of(
    events: Sequence[tuple[str, Event]], statuses: Sequence[dict[str, Any]], now: datetime
) -> Iterator[Notice]:
    """Yields what is worth telling of a command's events, by the name of their rollout."""
    notable = [(name, x.kind, x.detail) for name, x in events if x.kind in get_args(Notable)]
    for status in statuses:
        name, awaited = name_of(status), status["waitingFor"] or ""
        if awaited.startswith("approval") and any(
            x.kind in _LEAD_TO_APPROVAL for n, x in events if n == name
        ):
            notable.append((name, "approval", f"{status['target']} waits for {awaited}"))
    for name, kind, detail in notable:
        yield Notice.model_validate({"event": kind, "rollout": name, "detail": redact(detail), "time": now})


def send(
    hooks: Sequence[Notify], notices: Sequence[Notice], earlier: Sequence[Notice], warnings: Problems
) -> list[Notice]:
    """Sends the `earlier` notices again, and then the new ones. Returns those that did not get through."""
    due = [
        (hook, notice.model_copy(update={"to": hook.url_from_env}))
        for hook in hooks
        for notice in (*earlier, *notices)
        if notice.event in hook.events and notice.to in ("", hook.url_from_env)
    ]
    if not due:
        return []
    from stackgen.adapters.http import http_client
    from stackgen.adapters.signals import Signals

    unsent, failures = [], dict[str, str]()
    with http_client() as client:
        for hook, notice in due:
            if why := failures.get(notice.to) or Signals(Path(), client).post(notice.to, _body(hook, notice)):
                failures[notice.to] = why
                unsent.append(notice)
    for variable, why in failures.items():
        warnings.warn(f"the webhook in ${variable} was not told: {why}", None, "the next step tries again")
    return unsent[-_MOST_UNSENT:]


def _body(hook: Notify, notice: Notice) -> dict[str, Any]:
    if hook.format == "json":
        return {"apiVersion": "stackgen/v1", "kind": "RolloutEvent", **notice.model_dump(exclude={"to"})}
    what = "needs approval" if notice.event == "approval" else notice.event.replace("-", " ")
    return {"text": escape(f"Rollout {notice.rollout} {what}: {notice.detail}", quote=False), "mrkdwn": False}


def read_unsent(content: bytes, file: str) -> list[Notice]:
    try:
        return TypeAdapter(list[Notice]).validate_json(content)
    except ValidationError:
        raise InputError("this list of unsent notifications is damaged", Mark(file), "delete it") from None


def dump_unsent(notices: list[Notice]) -> bytes:
    return TypeAdapter(list[Notice]).dump_json(notices, indent=2) + b"\n"
