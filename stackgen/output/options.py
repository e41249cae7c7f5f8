"""What a user can ask of a command that writes output."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path

from stackgen.model.selection import Selection


@dataclass(frozen=True, kw_only=True)
class RenderOptions:
    selection: Selection = field(default_factory=Selection)
    output: Path | None = None
    check: bool = False
    commit: bool = False
    push: bool = False
    skip_waves: bool = False
    deep: bool | None = None  # None leaves it to the fleet's setting
    expect: str | None = None
    allow_removal: tuple[str, ...] = ()
