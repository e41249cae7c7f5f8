"""The Report: what `verify` and the agent say, and what rollouts act on."""

from __future__ import annotations

from collections.abc import Iterable
from datetime import UTC, datetime
from operator import not_
from typing import Any, Literal

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel
from pydantic_core import to_json

State = Literal["unreachable", "failed", "missing", "progressing", "ready", "paused"]
STATES: tuple[State, ...] = ("unreachable", "failed", "missing", "progressing", "ready", "paused")
"""The states are listed worst first."""

OLDER_AGENT = "the report is from an older stackgen, which does not read them"
NOT_READ = "the cluster was not read"


def worst(states: Iterable[State]) -> State:
    return min(states, key=STATES.index, default="missing")


def now() -> datetime:
    return datetime.now(UTC).replace(microsecond=0)


class _Part(BaseModel):
    """A part of a Report ignores unknown fields, so that a newer agent's reports can be read."""

    model_config = ConfigDict(alias_generator=to_camel, populate_by_name=True, frozen=True, defer_build=True)


class Verdict(_Part):
    state: State
    reason: str = ""
    message: str = ""
    hint: str = ""
    stalled: bool = False  # nothing will change until someone acts

    @property
    def good(self) -> bool:
        return self.state in ("ready", "paused")


class LastGood(_Part):
    """This is the last commit on which Flux found an addon healthy, with other content if there was any."""

    commit: str
    changes: list[str] | None = None  # to the addon since then; null if the checkout lacks the commit


class _Named(_Part):
    """As the last base of a part, this puts the name first in its JSON."""

    name: str


class AddonReport(Verdict, _Named):
    version: str | None = None
    digest: str | None = None  # of what the cluster has, which is the expected one if it is ready
    expected_digest: str | None = None
    revision: str | None = None
    checked: AwareDatetime | None = None
    blocked_by: list[str] = Field(default_factory=list)
    # When one of its workloads was last seen down, came back up, or had a container crash.
    disrupted: AwareDatetime | None = None
    down: tuple[str, ...] = ()  # its workloads that are down
    passed: tuple[str, ...] = ()  # if it is in trouble: the revisions that Flux found healthy, newest first
    last_good: LastGood | None = None
    # These two join a hub's report of a spoke to that of the agent on the spoke.
    spoke_workloads: dict[str, list[str]] | None = None  # by the object on the hub that applies them
    received: AwareDatetime | None = None  # when the hub got this content


class ClusterReport(Verdict, _Named):
    problems: list[Verdict] = Field(default_factory=list)  # those that belong to no addon
    addons: list[AddonReport] = Field(default_factory=list)
    # Why its workloads were not read. Only a report that says null has read them.
    workloads_unchecked: str | None = OLDER_AGENT
    workloads_only: bool = False  # it is from an agent on a spoke, which sees no Flux
    applied: dict[str, str] = Field(
        default_factory=dict
    )  # the revision at which each file that belongs to no addon was applied
    # Under `scope: fleet`, the addons whose changes the waves have yet to bring; `*` is its own files.
    queued: list[str] = Field(default_factory=list, exclude_if=not_)


class WaveRow(_Part):
    name: str
    clusters: str  # counted by stage
    content: str  # what they are on
    doing: str = ""
    state: State = "ready"  # of the worst of them


class RolloutReport(_Part):
    """This is a rollout's status in words, for the fleet page."""

    headline: str
    state: State
    changed: AwareDatetime | None = None  # when the state that this goes by was committed
    waves: list[WaveRow] = Field(default_factory=list)
    notes: list[str] = Field(default_factory=list)
    queue: list[list[str]] = Field(
        default_factory=list
    )  # each a commit, its subject, and when it should arrive


class Report(_Part):
    api_version: Literal["stackgen/v1"] = "stackgen/v1"
    kind: Literal["Report"] = "Report"
    time: AwareDatetime
    clusters: list[ClusterReport]
    rollouts: list[str] = Field(default_factory=list, exclude_if=not_)  # where each stands, in one line
    progress: list[RolloutReport] = Field(default_factory=list, exclude_if=not_)  # the same, wave by wave

    @property
    def good(self) -> bool:
        return bool(self.clusters) and all(cluster.good for cluster in self.clusters)

    def to_json(self) -> dict[str, Any]:
        return self.model_dump(mode="json", by_alias=True)

    def to_bytes(self, indent: int | None = None) -> bytes:
        """Return `to_json` as text, without building it, which for a large fleet takes tens of megabytes."""
        return to_json(self, indent=indent, by_alias=True)
