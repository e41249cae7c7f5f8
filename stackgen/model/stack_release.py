"""A release: a stack's folder, frozen, with the files that it names elsewhere in the repository."""

from __future__ import annotations

import posixpath
import re
from typing import Literal

from pydantic import Field

from stackgen.base.errors import InputError
from stackgen.base.versions import parse_version
from stackgen.model.inputs.fields import Input, Text

RECORD_FILE = ".release.yaml"
OUTSIDE = ".outside"
_UP = "_up_"
_IN_RELEASE = re.compile(rf"(releases/([^/]+)/[^/]+)(/{re.escape(OUTSIDE)})?(?:/(.*))?", re.S)


class Record(Input):
    """A release's `.release.yaml`, which tells whether it has been edited."""

    api_version: Literal["stackgen/v1"] = "stackgen/v1"
    stack: Text
    version: Text
    checksum: Text
    outside: list[Text] = Field(default_factory=list)  # the files and folders frozen from elsewhere


def check_release_name(version: str) -> None:
    if not parse_version(version):
        raise InputError(f"'{version}' is not a version", hint="write it like 1.4.0")


def by_age(versions: list[str]) -> list[str]:
    """Sorts versions, oldest first."""
    return sorted(
        versions, key=lambda text: (version.order if (version := parse_version(text)) else (), text)
    )


def release_of(path: str) -> str | None:
    """Returns the folder of the release that holds `path`, or None if it is in no release."""
    found = _IN_RELEASE.fullmatch(path)
    return found[1] if found else None


def as_written(path: str) -> str:
    """Returns where a release's file lay when it was frozen; other paths stay as they are.

    Relative paths and output names go by this.
    """
    found = _IN_RELEASE.fullmatch(path)
    if not found:
        return path
    inner = found[4] or "."
    return posixpath.normpath(inner.replace(f"{_UP}/", "../") if found[3] else f"stacks/{found[2]}/{inner}")


def as_frozen(path: str, release: str) -> str:
    """Returns where a release keeps its copy of `path`, which reverses `as_written`.

    The inventory is never frozen, so its paths stay as they are.
    """
    own = f"stacks/{release.split('/')[1]}"
    if path == own or path.startswith(f"{own}/"):
        return release + path.removeprefix(own)
    if path.partition("/")[0] == "inventory":
        return path
    return posixpath.normpath(f"{release}/{OUTSIDE}/{(path + '/').replace('../', f'{_UP}/')}")
