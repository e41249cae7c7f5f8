"""Why a cluster could not be read."""

from __future__ import annotations

import re
from collections.abc import Iterable

from stackgen.base.errors import redact
from stackgen.model.report import State, Verdict

_TOKEN_LIKE = re.compile(
    r"(?i:bearer|token|password|secret)[\"']?(?: *[:=] *[\"']?|(?<=[bB]earer) +)\S+"
    r"|(?<![\w+=.~-])(?=[a-z_+=.~-]*[0-9A-Z])[\w+=.~-]{32,}"  # long, and not a name such as a CRD's
)


class ReadError(Exception):
    def __init__(
        self, reason: str, message: str, hint: str, state: State = "unreachable", stalled: bool = False
    ) -> None:
        super().__init__(message)
        self.verdict = Verdict(
            state=state, reason=reason, message=redact(message), hint=hint, stalled=stalled
        )


def scrub(text: str, secrets: Iterable[str]) -> str:
    """Remove credentials from a server's or a plugin's text, which may quote those that it was given."""
    for secret in sorted((s for s in secrets if len(s) > 3), key=len, reverse=True):
        text = text.replace(secret, "***")
    return _TOKEN_LIKE.sub("***", " ".join(text.split()))[:300]
