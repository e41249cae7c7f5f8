"""These types hold `allowRemoval`, the consent to destructive changes that is written in `stackgen.yaml`."""

from __future__ import annotations

import hashlib
import re
from typing import Annotated, NamedTuple

from pydantic import Field

from stackgen.base.errors import InputError, Mark
from stackgen.model.inputs.fields import Input, Text, checked


def check_target(pattern: str, what: str = "a target is") -> None:
    if pattern.count("/") != 1 or not all(pattern.split("/")):
        hint = f"for a whole cluster write '{pattern.split('/')[0] or 'CLUSTER'}/*'"
        raise InputError(f"{what} CLUSTER/ADDON, not '{pattern}'", hint=hint)


def _check_reason(reason: str) -> None:
    if not reason.strip():
        raise InputError(
            "the reason is empty", hint="say why, so that a later entry can differ from this one"
        )


def _check_release(release: str) -> None:
    if not re.fullmatch(r"[^/\s]+/[^/\s]+", release):
        raise InputError(f"a release is STACK/VERSION, not '{release}'", hint="write it like platform/1.4.0")


class AllowRemoval(Input):
    target: Annotated[Text, checked(check_target)] = Field(
        description="What may be removed, as `CLUSTER/ADDON`. Both parts take globs."
    )
    reason: Annotated[Text, checked(_check_reason)] = Field(
        description="Why it is removed. A new reason is new consent."
    )
    release: Annotated[Text, checked(_check_release)] | None = Field(
        None,
        description="`STACK/VERSION`: the entry applies only when a rollout moves a cluster to this release.",
    )


class Consent(NamedTuple):
    target: str
    reason: str
    release: str
    mark: Mark | None

    @classmethod
    def of(cls, entry: AllowRemoval, mark: Mark | None) -> Consent:
        """Return the consent that an `allowRemoval` entry gives.

        Whitespace in the reason is collapsed, so that rewrapping or moving the entry is not new consent.
        """
        return cls(entry.target, " ".join(entry.reason.split()), entry.release or "", mark)

    @property
    def id(self) -> str:
        words = f"{self.target}\n{self.release}\n{self.reason}"
        return hashlib.sha256(words.encode(errors="replace")).hexdigest()[:12]

    @property
    def place(self) -> str:
        return f"{self.mark.file}:{self.mark.line}" if self.mark else "stackgen.yaml"
