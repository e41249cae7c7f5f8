"""The state of a rollout under `scope: fleet`, which is kept on a branch of its own."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, PlainSerializer, PlainValidator
from pydantic.alias_generators import to_camel

from stackgen.model.inputs.signals import Notice, Time

ADOPTED = "adopted"
"""In place of a commit: what a cluster's branch held at the start, if no commit of the output has that."""

_COMMIT = rf"(?:[0-9a-f]{{40,64}}|{ADOPTED})"


@dataclass(frozen=True)
class Edition:
    """A cluster's folder from one commit of the output, with some addons from other commits."""

    commit: str
    pinned: tuple[tuple[str, str], ...] = ()  # addons and their commits, in which they may be absent
    leaving: tuple[tuple[str, str], ...] = ()  # removed addons that stay until their dependants are gone

    def of(self, addon: str) -> str:
        """Returns the commit that an addon is taken from."""
        return next((commit for name, commit in (*self.leaving, *self.pinned) if name == addon), self.commit)

    def pin(self, addons: Mapping[str, str]) -> Edition:
        """Returns this edition with some addons from other commits."""
        pinned = dict(self.pinned) | dict(addons)
        return replace(self, pinned=tuple(sorted(x for x in pinned.items() if x[1] != self.commit)))

    @property
    def settled(self) -> Edition:
        """This is the edition once its removals are through."""
        return replace(self, leaving=()) if self.leaving else self

    @property
    def commits(self) -> set[str]:
        return {self.commit, *(commit for _, commit in (*self.pinned, *self.leaving))}

    def __str__(self) -> str:
        others = [f"{a}={c}" for a, c in self.pinned] + [f"-{a}={c}" for a, c in self.leaving]
        return " ".join([self.commit, *others])

    @property
    def short(self) -> str:
        """This is the edition for people, as in `1a2b3c4d with cilium from 5e6f7a8b`."""
        others = ", ".join(f"{addon} from {short(commit)}" for addon, commit in self.pinned[:3])
        more = f" and {len(self.pinned) - 3} more" if len(self.pinned) > 3 else ""
        return f"{short(self.commit)} with {others}{more}" if others else short(self.commit)


def short(commit: str) -> str:
    return commit[:8]


@lru_cache(maxsize=4096)
def _parse_edition(text: str) -> Edition:
    if not re.fullmatch(rf"{_COMMIT}(?: [\w.-]+={_COMMIT})*", text):
        raise ValueError("this names no commit")
    commit, *others = text.split()
    pairs = [each.partition("=")[::2] for each in others]
    leaving = tuple((addon[1:], source) for addon, source in pairs if addon.startswith("-"))
    return Edition(commit, tuple(pair for pair in pairs if not pair[0].startswith("-")), leaving)


def _edition(value: Any) -> Edition:
    return value if isinstance(value, Edition) else _parse_edition(str(value))


Stored = Annotated[Edition, PlainValidator(_edition), PlainSerializer(str)]


class _Part(BaseModel):
    model_config = ConfigDict(
        alias_generator=to_camel, populate_by_name=True, extra="forbid", defer_build=True
    )


class Progress(_Part):
    moved: Time | None = None
    soaking: Time | None = None  # since
    failure: str | None = None
    unrelated: bool = False  # the failure may be another change's, so it rolls nothing back
    unchecked: bool = False  # its workloads were not read
    done: bool = False
    blamed: list[str] = Field(
        default_factory=list
    )  # the addons that the failure is of, as far as any can be named


class Member(Progress):
    """A member is a cluster, with what it has been given and what it has passed."""

    wave: str | None = None
    hub: str | None = None  # whose branch names this spoke
    edition: Stored  # that its branch holds, or is to hold
    tree: str = ""  # the id of that branch's files
    good: Stored  # that it passed last; until it is `proven`, the one that it started on
    proven: bool = False
    prior: Stored | None = None  # that it passed before, in case `good` fails after all
    returned: Stored | None = None  # from this edition, until it is seen to be well again
    trying: list[str] = Field(default_factory=list)  # the addons that have to prove themselves
    unwell: list[str] = Field(default_factory=list)  # those that were not ready when it passed last
    ailing: list[str] = Field(default_factory=list)  # those that were failing just before its move
    turn: int = 0  # of its wave, for which `due` was worked out
    due: bool = False  # it has yet to move
    away: bool = False  # it was unreachable when its move came
    note: str | None = None  # why it can't have all that its wave has
    waits: str | None = None  # why an immediate addon is not delivered


class Fault(_Part):
    edition: Stored
    addons: list[str]  # those that failed, and those that the move changed


class Failure(_Part):
    reason: str
    faults: dict[str, Fault] = Field(default_factory=dict)  # by cluster
    rolled_back: bool = False
    refusal: str | None = None  # why some cluster could not go back


class WaveProgress(_Part):
    edition: Stored  # that it works on; it is idle if that has passed
    passed: Stored
    trail: list[Stored] = Field(
        default_factory=list
    )  # what it has passed, oldest first, as far as later waves may need it
    turn: int = 1
    started: bool = False  # on its edition, so it finishes that before it takes another
    approved: str | None = None  # the commit
    asked: str | None = None  # the commit whose need of approval was announced
    failure: Failure | None = None
    blocked: str | None = None  # why it can't finish its edition
    refused: str | None = None  # why it doesn't take a newer one


class Hold(_Part):
    """A hold keeps one addon's change from the clusters that come after a failure."""

    addon: str
    commit: str  # that has the change
    before: str  # that lacks it
    cluster: str | None = None  # where it failed; a rollback by hand names none, and holds all waves
    wave: str | None = None
    firm: bool = False  # the failed cluster doesn't try it again either
    mended: str | None = None  # the commit from which on the failed cluster has passed with a fix


class HotfixProgress(Progress):
    before: Stored | None = None  # the cluster's edition, if the hotfix changed that
    unwell: list[str] = Field(default_factory=list)
    excused: list[str] = Field(default_factory=list)  # the checks that were failing already


class Hotfix(_Part):
    addons: list[str]
    commit: str
    soak: bool = True
    through: list[str] = Field(default_factory=list)  # the waves
    approved: list[str] = Field(default_factory=list)
    asked: str | None = None  # the wave whose need of approval was announced
    clusters: dict[str, HotfixProgress] = Field(default_factory=dict)
    failure: str | None = None  # for which it was withdrawn
    blocked: str | None = None

    def __str__(self) -> str:
        return f"the hotfix of {', '.join(self.addons)} from {short(self.commit)}"


class Known(_Part):
    """This is what a step needs of the inputs, so that it can roll back while they are broken."""

    settings: dict[str, Any] = Field(default_factory=dict)  # `rollout`, without the checks
    contexts: dict[str, str] = Field(default_factory=dict)
    retired: list[str] = Field(default_factory=list)
    guarded_kinds: list[str] = Field(default_factory=list)
    oci: dict[str, Any] | None = None  # `repository.oci`, for as long as some cluster may follow an artifact


class FleetRollout(_Part):
    api_version: Literal["stackgen/v1"] = "stackgen/v1"
    serial: int = 0  # rises with each commit; the clusters' branches name it, so a lost state is noticed
    branch: str  # that has the output
    ended: bool = False  # the fleet has gone back to `scope: releases`
    seen: str = ADOPTED  # the tip that the members were read from
    synced: str = ADOPTED  # the tip whose immediate addons were delivered
    paused: bool = False
    delivering: bool = False  # some cluster has moved since all waves were last idle
    known: Known = Known()
    waves: dict[str, WaveProgress] = Field(default_factory=dict)
    holds: list[Hold] = Field(default_factory=list)
    hotfixes: list[Hotfix] = Field(default_factory=list)
    unsent: list[Notice] = Field(default_factory=list)
    adopted: dict[str, str] = Field(
        default_factory=dict
    )  # by cluster, the commit of its branch that ADOPTED stands for
    clusters: dict[str, Member] = Field(default_factory=dict)
