"""These models define the `rollout` settings, and the state that is kept in `rollouts/<stack>.yaml`."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Annotated, Any, Literal
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pydantic import BeforeValidator, ConfigDict, Field

from stackgen.base.errors import InputError
from stackgen.base.selector import parse_selector
from stackgen.model.inputs.fields import Flag, Input, Name, Text, checked
from stackgen.model.inputs.signals import Check, Duration, Freeze, Notify, Time

DAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")


def _check_amount(text: str) -> None:
    if not re.fullmatch(r"[0-9]{1,9}|(?:[0-9]{1,2}|100)%", text):
        raise InputError(f"'{text}' is not a number of clusters", hint="write it like 3 or 25%")


def _check_concurrency(text: str) -> None:
    _check_amount(text)
    if not int(text.rstrip("%")):
        raise InputError("no cluster would ever move", hint="use at least 1, or `stackgen rollout pause`")


def _check_clock(text: str) -> None:
    if not re.fullmatch(r"(?:[01]?[0-9]|2[0-3]):[0-5][0-9]|24:00", text):
        raise InputError(f"'{text}' is not a time of day", hint="write it like 02:30")


def _check_zone(name: str) -> None:
    try:
        ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise InputError(f"'{name}' is not a time zone", hint="write it like Europe/Berlin or UTC") from None


def _day(value: Any) -> Any:
    return value[:3].capitalize() if isinstance(value, str) else value


Clock = Annotated[Text, checked(_check_clock)]
Day = Annotated[Literal["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"], BeforeValidator(_day)]


class Window(Input):
    days: list[Day] = Field([], description="The days on which it opens; by default all.")
    start: Clock = Field("00:00", description="When it opens.")
    end: Clock = Field("24:00", description="When it closes, which may be on the next day.")
    time_zone: Annotated[Text, checked(_check_zone)] = Field("UTC", description="An IANA time zone.")


class Wave(Input):
    name: Name = Field(description="The wave's name, as `rollout status` and `rollout approve` use it.")
    selector: Annotated[Text, checked(parse_selector)] = Field(
        "", description="A label selector for its clusters. Without one, it matches all."
    )
    max_concurrency: Annotated[Text, checked(_check_concurrency)] = Field(
        "1",
        description="How many clusters may be moving or soaking at once, in name order. A percentage is of "
        "the wave, rounded up.",
    )
    max_failures: Annotated[Text, checked(_check_amount)] = Field(
        "0", description="How many failed clusters the wave tolerates. One more halts the rollout."
    )
    deadline: Duration = Field(
        "30m",
        description="A cluster has failed if it is not ready this long after its move, or after its soak "
        "should have ended.",
    )
    soak: Duration = Field(
        "0", description="How long a cluster that is ready must go without failing, before it has passed."
    )
    approval: Flag = Field(False, description="The wave waits for `stackgen rollout approve`.")
    windows: list[Window] = Field(
        [],
        description="When clusters may start to move; by default always. A rollback doesn't wait for a "
        "window.",
    )
    checks: list[Check] = Field([], description="What must also hold of each cluster, until its soak ends.")


class Policy(Input):
    on_failure: Literal["halt", "rollback"] = Field(
        "halt", description="What happens when a wave has more failures than it tolerates."
    )
    strict: Flag = Field(
        False, description="Refuse a change outside a release if it reaches several waves at once."
    )
    waves: list[Wave] = Field(
        [], description="The waves, in order. A cluster belongs to the first that matches."
    )


class RolloutSettings(Policy):
    scope: Literal["releases", "fleet"] = Field(
        "releases", description="What moves in waves: only the releases of channels, or every change."
    )
    immediate: list[Text] | None = Field(
        None,
        description="Under `scope: fleet`: globs for the addons that skip the waves; by default "
        "tenants' own.",
    )
    freezes: list[Freeze] = Field([], description="Times in which no cluster starts to move forward.")
    notify: list[Notify] = Field([], description="The webhooks that are told what happens.")
    stacks: dict[str, Policy] = Field(
        {}, description="By stack, the settings that differ. The others come from `rollout`."
    )

    @property
    def is_staged(self) -> bool:
        return self.scope == "fleet"

    @property
    def fleet_waves(self) -> list[Wave]:
        """These are the waves of everything that has none of its own."""
        return self.policy("").waves

    def freezes_for(self, labels: Mapping[str, str] | None) -> list[Freeze]:
        """Returns the freezes of a cluster with these labels, or all if its labels are not known."""
        return [x for x in self.freezes if labels is None or _selector(x.selector).matches(labels)]

    def has_own_waves(self, stack: str) -> bool:
        return stack in self.stacks and "waves" in self.stacks[stack].model_fields_set

    def policy(self, stack: str) -> Policy:
        own = self.stacks.get(stack)
        policy = (
            self.model_copy(update={key: getattr(own, key) for key in own.model_fields_set}) if own else self
        )
        return (
            policy
            if policy.waves
            else policy.model_copy(update={"waves": [Wave.model_validate({"name": "all"})]})
        )


class _State(Input):
    model_config = ConfigDict(frozen=False, populate_by_name=True)


class Member(_State):
    """A member is a cluster that follows a channel. All fields but `release` describe the latest rollout."""

    release: Text
    wave: Text | None = None  # that it was in when the rollout took it up
    previous: Text | None = None
    toward: Text | None = None  # the target, while `release` is a stop on the way there
    last_good: Text | None = None  # set if an earlier rollout left it on a release that didn't pass
    moved: Time | None = None
    added: list[Text] | None = None  # the addons that the move installed, if that is known
    watching: Text | None = None  # fingerprints of the addons whose failure is the release's, if known
    soaking: Time | None = None  # since
    failure: Text | None = None
    unrelated: bool = False  # the failure may be another change's, so it halts and rolls nothing back
    unchecked: bool = False  # its workloads were not read
    done: bool = False
    returned: Text | None = None  # from this release, by a rollback

    @property
    def unconfirmed(self) -> list[str]:
        """Return the releases that git has moved the cluster away from, but that it may still be running."""
        return [version for version in (None if self.done else self.previous, self.returned) if version]


class Channel(_State):
    target: Text
    phase: Literal["running", "paused", "halted", "rolled-back", "finished"]
    reason: Text | None = None
    blocked: Text | None = None  # why the last step could not render what it had decided
    finished: list[Text] = Field(min_length=1)  # the versions that crossed the fleet, newest last
    held: list[Text] = Field(default_factory=list)  # those that were rolled back
    approved: list[Text] = Field(default_factory=list)  # as `wave@release`
    spent: list[Text] = Field(default_factory=list)  # the entries of `allowRemoval` for releases that it left
    clusters: dict[str, Member] = Field(default_factory=dict)


class RolloutState(_State):
    api_version: Literal["stackgen/v1"] = "stackgen/v1"
    channels: dict[str, Channel] = Field(default_factory=dict)


def state_file(stack: str) -> str:
    return f"rollouts/{stack}.yaml"


_selector = lru_cache(maxsize=256)(parse_selector)


def wave_of(waves: Sequence[Wave], labels: Mapping[str, str]) -> Wave | None:
    return next((wave for wave in waves if _selector(wave.selector).matches(labels)), None)
