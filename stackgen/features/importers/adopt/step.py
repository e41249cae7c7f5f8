"""What one run does for a cluster."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

from stackgen.features.importers.adopt.patches import Edits

Next = Literal["push", "render", "connect", "wait", "mend", "done"]


@dataclass
class Step:
    """What one run did for a cluster, and what its user does next."""

    next: Next
    message: str
    details: list[str] = field(default_factory=list)
    edits: Edits = field(default_factory=dict)
