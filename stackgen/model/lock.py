"""`stackgen.lock`: what each reference resolved to."""

from __future__ import annotations

import re
from dataclasses import KW_ONLY, dataclass, field
from typing import Annotated, Any, Literal

from pydantic import Field

from stackgen.base.errors import InputError, Mark
from stackgen.base.tree import dig
from stackgen.base.versions import is_exact
from stackgen.model.inputs.fields import Input, Text, checked

LOCK_FILE = "stackgen.lock"


def _check_vendored(path: str) -> None:
    if not re.fullmatch(r"vendor/\w[\w.-]*", path):
        raise InputError(
            f"'{path}' is not a folder in vendor/", hint="delete this pin, and run `stackgen lock`"
        )


class Pin(Input):
    """What one reference resolved to, and where its content is vendored."""

    version: Text | None = None
    commit: Text | None = None
    digest: Text | None = None
    vendor: Annotated[Text, checked(_check_vendored)] | None = None
    checksum: Text | None = None  # of that folder


class Lock(Input):
    api_version: Literal["stackgen/v1"] = "stackgen/v1"
    pins: dict[str, Pin] = Field(default_factory=dict)
    images: dict[str, list[Text]] = Field(default_factory=dict)  # by addon, for `mirrors`
    # By `source_key` and image: the `newTag` and `digest` that a mirrored source's kustomization sets.
    source_images: dict[str, dict[str, dict[Literal["newTag", "digest"], Text]]] = Field(default_factory=dict)


def source_key(source: dict[str, Any], kustomization: dict[str, Any]) -> str | None:
    """Returns a name for the content that a Flux Kustomization reads, or None if that has no pin."""
    pin = dig(source, "spec", "ref", "commit") or dig(source, "spec", "ref", "digest")
    return f"{pin} {dig(kustomization, 'spec', 'path') or './'}" if pin else None


@dataclass(frozen=True)
class Request:
    """Something upstream that an addon refers to."""

    kind: Literal["chart", "git", "oci", "file"]
    url: str
    selector: str = ""  # version, tag, branch, commit or digest
    wanted: str = ""
    _: KW_ONLY
    name: str = ""  # of a chart in a Helm repository
    vendor: Literal["", "chart", "manifests", "bundle"] = ""  # what to keep of it in vendor/
    path: str = ""  # and from which folder
    insecure: bool = field(default=False, compare=False)
    mark: Mark | None = field(default=None, compare=False)
    addon: str = field(default="", compare=False)

    @property
    def reference(self) -> str:
        """Returns what is asked for as text, such as the URL, chart and version."""
        return " ".join(filter(None, (self.url, self.name, self.selector, self.wanted)))

    @property
    def key(self) -> str:
        """Returns the key of this request's pin in the lock."""
        return self.reference + (f" vendor {self.vendor} {self.path or '.'}" if self.vendor else "")

    @property
    def floats(self) -> bool:
        """Tells whether the reference is meant to move: it is a branch or a range of versions."""
        return self.selector == "branch" or (self.selector == "version" and not is_exact(self.wanted))

    @property
    def needs_pin(self) -> bool:
        return self.floats or bool(self.vendor)
