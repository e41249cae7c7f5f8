"""These models define a rollout's `checks`, `freezes` and `notify`."""

from __future__ import annotations

import re
from datetime import UTC, datetime
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import BeforeValidator, Field, PlainSerializer, WrapValidator, model_validator

from stackgen.base.durations import parse_duration
from stackgen.base.errors import InputError, redact
from stackgen.base.selector import parse_selector
from stackgen.base.tree import Template
from stackgen.model.inputs.addon import holds_credentials
from stackgen.model.inputs.fields import Input, Name, Text, checked

Notable = Literal["halted", "rolled-back", "approval", "finished"]


def _check_duration(text: str) -> None:
    seconds = 0 if text == "0" else parse_duration(text)
    if seconds is None or seconds > 90 * 86400:
        raise InputError(f"'{text}' is not a duration of at most 90 days", hint="write it like 30m or 1h30m")


def _check_variable(name: str) -> None:
    if not re.fullmatch(r"[A-Za-z_]\w*", name, re.A):
        raise InputError(
            "this is not the name of an environment variable", hint="give the name, not the value"
        )


def check_address(url: str | Template) -> None:
    """Raises unless this is a web address, or an expression that may give one."""
    if isinstance(url, str) and not re.match(r"https?://[^\s/?#]+", url):
        raise InputError("this is not a web address", hint="start it with https:// or http://")
    if isinstance(url, str) and (holds_credentials(url.partition("?")[0]) or redact(url) != url):
        raise InputError("the address holds credentials", hint="use tokenFromEnv")


def _time(value: Any) -> Any:
    try:
        time = datetime.fromisoformat(value) if isinstance(value, str) else value
    except ValueError:
        raise ValueError(
            InputError(f"'{value}' is not a time", hint="write it like 2027-03-26T00:00Z")
        ) from None
    return time if not isinstance(time, datetime) or time.tzinfo else time.replace(tzinfo=UTC)


def stamp(time: datetime) -> str:
    return time.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def _refuse(message: str, hint: str) -> ValueError:
    return ValueError(InputError(message, hint=hint))


Duration = Annotated[Text, checked(_check_duration)]
Time = Annotated[datetime, BeforeValidator(_time), PlainSerializer(stamp)]
Variable = Annotated[Text, checked(_check_variable)]
# Its value is a Template if it holds expressions, which are evaluated for each cluster.
PerCluster = Annotated[
    Text, WrapValidator(lambda value, text: value if isinstance(value, Template) else text(value))
]


class _Endpoint(Input):
    url: Annotated[PerCluster, checked(check_address)] = Field(
        description="The address. It may hold expressions."
    )
    token_from_env: Variable | None = Field(
        None, description="The environment variable that holds a bearer token."
    )


class PrometheusCheck(_Endpoint):
    query: PerCluster = Field(description="An instant query in PromQL. It may hold expressions.")
    min: float | None = Field(None, description="The check fails if any series is below this.")
    max: float | None = Field(None, description="The check fails if any series is above this.")

    @model_validator(mode="after")
    def _has_bounds(self) -> Self:
        if self.min is None and self.max is None:
            raise _refuse("it could never fail", "give it a `max` or a `min`")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise _refuse("it could never pass", "make `min` at most `max`")
        return self


class HttpCheck(_Endpoint):
    status: int | None = Field(None, description="The status that passes; by default any from 200 to 299.")


class Check(Input):
    name: Name = Field(description="The check's name in messages.")
    prometheus: PrometheusCheck | None = Field(
        None, description="A query whose values must be within bounds."
    )
    http: HttpCheck | None = Field(None, description="A GET request that must succeed.")
    command: list[PerCluster] = Field(
        [],
        description="A program and its arguments, run in the fleet's folder with no shell. It must exit 0.",
    )
    timeout: Duration = Field("30s", description="How long to wait for its answer.")

    @model_validator(mode="after")
    def _has_one_kind(self) -> Self:
        if sum(map(bool, (self.prometheus, self.http, self.command))) != 1:
            raise _refuse("a check needs exactly one of `prometheus`, `http` and `command`", "keep one")
        if self.command and isinstance(self.command[0], Template):
            raise _refuse("the program's name can't be an expression", "pass the value as an argument")
        return self

    @property
    def templates(self) -> list[Template]:
        query = (self.prometheus.url, self.prometheus.query) if self.prometheus else ()
        texts: list[Any] = [*query, *([self.http.url] if self.http else ()), *self.command]
        return [text for text in texts if isinstance(text, Template)]


class Freeze(Input):
    start: Time = Field(alias="from", description="When it begins. A time without a zone is in UTC.")
    until: Time = Field(description="When it ends.")
    reason: Text = Field("", description="Why, for `rollout status`.")
    selector: Annotated[Text, checked(parse_selector)] = Field(
        "", description="A label selector for its clusters. Without one, it matches all."
    )

    @model_validator(mode="after")
    def _is_in_order(self) -> Self:
        if self.until <= self.start:
            raise _refuse("it ends before it begins", "make `until` later than `from`")
        return self


class Notify(Input):
    url_from_env: Variable = Field(description="The environment variable that holds the webhook's URL.")
    format: Literal["json", "slack"] = Field("json", description="What the request's body looks like.")
    events: list[Notable] = Field(list(get_args(Notable)), description="The events to send.")


class Notice(Input):
    """A notice is an event as a webhook gets it. One that could not be sent is kept, and says where `to`."""

    event: Notable
    rollout: str
    detail: str
    time: Time
    to: str = ""
