"""The record of rollouts, in commit trailers."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from stackgen.adapters.git.checkout import Checkout
from stackgen.adapters.git.commit import TRAILER
from stackgen.adapters.git.log import commits_saying
from stackgen.adapters.git.queries import author_name
from stackgen.base.errors import redact

_EVENT = "Stackgen-Rollout"
_ACTOR = "Stackgen-Actor"
_ACTORS = ("STACKGEN_ACTOR", "GITHUB_ACTOR", "GITLAB_USER_LOGIN")

Events = Sequence[tuple[str, tuple[str, str, str]]]
"""Each has a rollout by its name, and then the kind, the cluster or nothing, and the details."""


def _inert(text: str) -> str:
    """Returns a message so that it can't be another trailer, a mention, a closed issue or a `[skip ci]`."""
    return " ".join(
        re.sub(r"[\0-\x1f\x7f-\x9f]", " ", redact(text)).translate(str.maketrans("[]@#", "()  ")).split()
    )


def subject(command: str, events: Events, otherwise: str = "stacks") -> str:
    rollouts = sorted({name for name, _ in events})
    kinds = Counter(kind for _, (kind, _, _) in events)
    what = ", ".join(
        f"{number} {kind}" if any(c for _, (k, c, _) in events if k == kind) else kind
        for kind, number in kinds.items()
    )
    return f"Roll out {', '.join(rollouts) or otherwise}: {what or command}"[:100]


def lines(checkout: Checkout, command: str, events: Events) -> list[str]:
    actor = next(filter(None, map(os.environ.get, _ACTORS)), author_name(checkout) or "stackgen")
    recorded = (
        f"{_EVENT}: {name} {kind} {cluster or '-'} {_inert(detail)}"
        for name, (kind, cluster, detail) in events
    )
    return [f"{TRAILER}: {command}", f"{_ACTOR}: {_inert(actor)}", *recorded]


def history(checkout: Checkout, path: str, revision: str = "HEAD") -> Iterator[dict[str, Any]]:
    """Yields the events in the commits that touch `path`, oldest first."""
    if not checkout.commit_id(revision):
        return
    for commit, time, author, message in commits_saying(checkout, f"^{_EVENT}: ", path, revision):
        actor, command = (
            next(iter(re.findall(rf"^{key}: (.*)", message, re.M)), None) for key in (_ACTOR, TRAILER)
        )
        for name, kind, cluster, detail in re.findall(rf"^{_EVENT}: (\S+) (\S+) (\S+) ?(.*)", message, re.M):
            stack, _, channel = name.rpartition("/")
            subject = {
                "stack": stack or None,
                "channel": channel if stack else None,
                "event": kind,
                "cluster": None if cluster == "-" else cluster,
            }
            yield {
                "time": time,
                "commit": commit,
                "actor": actor or author,
                "command": command,
                **subject,
                "detail": detail,
            }
