"""What a user can ask of a command that writes output."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path

from stackgen.model.selection import Selection


@dataclass(frozen=True, kw_only=True)
class Depth:
    """How a plan looks inside charts. The default is a render's."""

    for_review: bool = False
    sample: int | None = None  # the most clusters to build


@dataclass(frozen=True, kw_only=True)
class RenderOptions:
    selection: Selection = field(default_factory=Selection)
    output: Path | None = None
    check: bool = False
    commit: bool = False
    push: bool = False
    skip_waves: bool = False
    deep: bool | None = None  # None leaves it to the fleet's setting
    sample: int | None = None  # only for a plan
    expect: str | None = None
    allow_removal: tuple[str, ...] = ()
