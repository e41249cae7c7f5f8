"""The YAML files that stackgen writes for itself."""

from __future__ import annotations

from dataclasses import replace
from typing import TypeVar

from pydantic import BaseModel

from stackgen.base.errors import InputError
from stackgen.base.tree import locate
from stackgen.model.inputs.documents import API_VERSION
from stackgen.model.inputs.formats import check_format, refuse_newer
from stackgen.model.inputs.rollout import RolloutState
from stackgen.model.inputs.validation import validate
from stackgen.model.layout import HEADER
from stackgen.model.lock import Lock
from stackgen.yamlio.emit import emit, emit_line
from stackgen.yamlio.read import Dialect, read_map
from stackgen.yamlio.text import decode

M = TypeVar("M", bound=BaseModel)


def read_state(model: type[M], content: bytes, file: str, repair: str) -> M:
    """Parses and validates a file that stackgen wrote, such as the lock or a rollout's state.

    `repair` is the hint for a damaged file. One from a newer stackgen is refused as such.
    """
    try:
        document = read_map(decode(content, file), file, Dialect.MANIFEST)
        version = document.get("apiVersion")
        if version == API_VERSION:
            return validate(model, document)
    except InputError as error:
        check_format(content.decode(errors="replace"), file)
        raise InputError.of(replace(problem, hint=repair) for problem in error.problems) from None
    refuse_newer(version, locate(document, "apiVersion"))
    raise InputError(f"this file has no 'apiVersion: {API_VERSION}'", locate(document), repair)


def dump_state(state: BaseModel) -> bytes:
    """Returns the bytes of a file that `read_state` reads, without the fields that have their default."""
    data = state.model_dump(by_alias=True, exclude_defaults=True)
    return (HEADER + emit({"apiVersion": API_VERSION, **data})).encode()


def dump_lock(lock: Lock) -> bytes:
    """Returns the bytes of `stackgen.lock`.

    Entries are sorted, with a blank line after each, so that git merges changes to neighbours.
    """
    parts = [f"{HEADER}apiVersion: {API_VERSION}\n"]
    sections = lock.model_dump(by_alias=True, exclude={"api_version"}, exclude_none=True)
    for section, entries in sorted(sections.items()):
        blocks = [emit({section: {key: value}}).partition("\n")[2] for key, value in sorted(entries.items())]
        parts += [f"{section}:\n", *blocks] if blocks else []
    return "\n".join(parts).encode()


def dump_rollouts(state: RolloutState) -> bytes:
    """Returns the bytes of a stack's rollout state.

    Each cluster is one line, so that no merge can join its progress to another release.
    """
    lines = [f"{HEADER}apiVersion: {API_VERSION}\nchannels:\n"]
    for name, channel in sorted(state.model_dump(by_alias=True, exclude_defaults=True)["channels"].items()):
        clusters = sorted(channel.pop("clusters", {}).items())
        lines += [
            emit({"channels": {name: channel}}).partition("\n")[2],
            *["    clusters:\n"] * bool(clusters),
        ]
        lines += [f"      {emit_line(key)}: {emit_line(member)}\n" for key, member in clusters]
    return "".join(lines).encode()
