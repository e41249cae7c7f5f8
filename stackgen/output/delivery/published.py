"""What a delivery leaves behind."""

from __future__ import annotations

from dataclasses import dataclass, field

INPUTS = "Stackgen-Inputs"  # the trailer that names the inputs' commit, if the output's branch lacks that


@dataclass(frozen=True)
class Published:
    commit: str | None = None
    pushed: bool = False
    branches: list[str] = field(default_factory=list)  # the clusters' own, that the push moved
    artifacts: list[str] = field(default_factory=list)  # the clusters whose tags it moved
