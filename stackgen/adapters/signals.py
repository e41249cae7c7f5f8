"""What a rollout asks of Prometheus, web servers and programs, and what it tells webhooks."""

from __future__ import annotations

import math
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import httpx

from stackgen.base.durations import parse_duration
from stackgen.model.inputs.signals import Check, HttpCheck, PrometheusCheck


class Reading(NamedTuple):
    holds: bool | None  # None if that is unknown
    seen: str  # never holds a token, an address or a program's output


class _UnknownError(Exception):
    """Why there is no answer."""


@dataclass(frozen=True)
class Signals:
    """Safe for threads. No redirect is followed, so a token reaches only the host that it is for."""

    folder: Path
    client: httpx.Client

    def ask(self, check: Check) -> Reading:
        """Asks a check whose expressions have been evaluated."""
        seconds = parse_duration(check.timeout) or None
        try:
            if check.prometheus:
                return self._query(check.prometheus, seconds)
            if check.http:
                status = self._request(check.http, check.http.url, seconds).status_code
                holds = status == check.http.status if check.http.status else 200 <= status < 300
                return Reading(holds, f"status {status}")
            return self._run(check.command, seconds)
        except _UnknownError as error:
            return Reading(None, str(error))

    def post(self, variable: str, body: dict[str, Any]) -> str | None:
        """Sends JSON to the webhook in an environment variable, and returns why not if that fails."""
        try:
            response = self.client.post(_secret(variable), json=body, timeout=10)
        except _UnknownError as error:
            return str(error)
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            return type(error).__name__
        return None if response.is_success else f"it answered {response.status_code}"

    def _query(self, check: PrometheusCheck, seconds: float | None) -> Reading:
        response = self._request(check, f"{check.url.rstrip('/')}/api/v1/query", seconds, query=check.query)
        try:
            answer = response.json()
            if answer["status"] != "success":
                return Reading(None, f"Prometheus says: {answer['error']}"[:200])
            kind, result = answer["data"]["resultType"], answer["data"]["result"]
            values = [float(x[1]) for x in ([result] if kind == "scalar" else (x["value"] for x in result))]
        except (ValueError, LookupError, TypeError):
            return Reading(
                None, f"the answer (status {response.status_code}) is not that of an instant query"
            )
        if high := [x for x in values if check.max is not None and x > check.max]:
            return Reading(False, f"{max(high):g}, above {check.max:g}")
        if low := [x for x in values if check.min is not None and x < check.min]:
            return Reading(False, f"{min(low):g}, below {check.min:g}")
        if not values or any(map(math.isnan, values)):
            return Reading(None, "NaN" if values else "no data")
        return Reading(True, f"{max(values) if check.max is not None else min(values):g}")

    def _request(
        self, check: PrometheusCheck | HttpCheck, url: str, seconds: float | None, **query: str
    ) -> httpx.Response:
        headers = {"Authorization": f"Bearer {_secret(x)}"} if (x := check.token_from_env) else {}
        try:
            return self.client.get(url, params=query or None, headers=headers, timeout=seconds)
        except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
            raise _UnknownError(f"no answer ({type(error).__name__})") from None

    def _run(self, command: list[str], seconds: float | None) -> Reading:
        quiet = subprocess.DEVNULL
        try:
            code = subprocess.call(
                command, cwd=self.folder, timeout=seconds, stdin=quiet, stdout=quiet, stderr=quiet
            )
        except subprocess.TimeoutExpired:
            return Reading(None, "it timed out")
        except (OSError, ValueError) as error:
            return Reading(None, f"it can't be run: {error}")
        return Reading(None, "it was killed") if code < 0 else Reading(code == 0, f"exit code {code}")


def _secret(variable: str) -> str:
    if not (value := os.environ.get(variable, "").strip()):
        raise _UnknownError(f"${variable} is not set")
    return value
