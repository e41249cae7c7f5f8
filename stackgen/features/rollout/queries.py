"""`rollout status` and `rollout history`, which only read."""

from __future__ import annotations

from datetime import datetime
from pathlib import Path
from typing import Any

from stackgen.adapters.disk.files import DiskFiles
from stackgen.adapters.git.checkout import find_checkout
from stackgen.base.errors import InputError, suggest
from stackgen.compiler.pipeline import Compiler
from stackgen.features.rollout import trailers
from stackgen.features.rollout.subscribers import Subscribers
from stackgen.model.inputs.rollout import state_file
from stackgen.model.selection import Selection


def statuses(
    root: Path, now: datetime, stack: str | None = None, channel: str | None = None
) -> list[dict[str, Any]]:
    compiler = Compiler.load(DiskFiles(root), Selection(), lenient=True)
    subscribers = Subscribers.find(compiler, root / compiler.fleet.output)
    subscribers.unreadable(stack).raise_errors()
    return [subscribers.status(each, now) for each in subscribers.select(stack, channel)]


def past_events(
    root: Path, stack: str | None, channel: str | None, globs: tuple[str, ...]
) -> list[dict[str, Any]]:
    checkout = find_checkout(root)
    if not checkout:
        raise InputError(
            f"{root} is not in a git repository", hint="the history is in the commits of `--commit`"
        )
    if stack and not (root / state_file(stack)).is_file():
        raise InputError(
            f"stack '{stack}' has no channels",
            hint=suggest(stack, [f.stem for f in root.glob("rollouts/*.yaml")]),
        )
    return [
        event
        for event in trailers.history(checkout, f"{checkout.relative(root)}rollouts")
        if stack in (None, event["stack"]) and channel in (None, event["channel"])
        if not globs or (event["cluster"] and Selection(globs).includes(event["cluster"], None))
    ]
