"""A HelmRelease's values, in the order in which Flux merges them."""

from __future__ import annotations

import base64
import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from stackgen.base.tree import dig
from stackgen.deep.content.contents import Remark, gap, maps
from stackgen.model.plan import Object, identify
from stackgen.yamlio.emit import emit

_MARKER = re.compile("stackgen-[0-9a-f]{16}")
_STAND_IN = "unknown"


@dataclass
class Values:
    files: list[str] = field(default_factory=list)
    settings: list[tuple[str, str]] = field(default_factory=list)  # one of Helm's --set flags, and its text
    secrets: list[str] = field(default_factory=list)  # what came from Secrets
    gaps: list[Remark] = field(default_factory=list)


def gather_values(release: Object, neighbours: Sequence[Object]) -> Values:
    """Collects a HelmRelease's `valuesFrom` and `values`, and notes those that can't be read.

    `neighbours` are the objects that may hold some.
    """
    values, namespace = Values(), identify(release).namespace
    for entry in maps(dig(release, "spec", "valuesFrom")):
        kind, name, path = str(entry.get("kind")), str(entry.get("name")), entry.get("targetPath")
        if _MARKER.fullmatch(name):
            continue
        key = str(entry.get("valuesKey") or "values.yaml")
        data = find_holder(kind, namespace, name, neighbours)
        text = text_in(data, key) if data else None
        if data is None or (text and "ENC[" in text):
            why = "is in no addon's manifests" if data is None else "is encrypted"
            message = f"the chart is rendered without the values of {kind} {name}, which {why}"
            values.gaps.append(gap(message, at=("valuesFrom",)))
            values.settings += [("--set-string", f"{path}={_STAND_IN}")] if path else []
        elif text is None:
            if not entry.get("optional"):
                hint = "set valuesKey to one of its keys"
                values.gaps.append(Remark(f"{kind} {name} has no key {key}", hint, ("valuesFrom",)))
        else:
            values.secrets += [text] if kind == "Secret" else []
            if path:
                values.settings.append(_setting(str(path), text, literal=bool(entry.get("literal"))))
            else:
                values.files.append(text)
    if isinstance(inline := dig(release, "spec", "values"), dict):
        values.files.append(emit(inline))
    return values


def find_holder(kind: str, namespace: str, name: str, objects: Sequence[Object]) -> Object | None:
    """Returns the ConfigMap or Secret of that name, if it is among the objects."""
    return next(
        (x for x in objects if x["kind"] == kind and identify(x) == ("", kind, namespace, name)), None
    )


def text_in(data: Object, key: str) -> str | None:
    """Returns the text under a key of a ConfigMap or Secret."""
    if (plain := dig(data, "stringData", key)) is not None:
        return str(plain)
    stored = dig(data, "data", key)
    if stored is None or data["kind"] != "Secret" or str(stored).startswith("ENC["):
        return None if stored is None else str(stored)
    try:
        return base64.b64decode(str(stored)).decode()
    except ValueError:
        return None


def _setting(path: str, text: str, *, literal: bool) -> tuple[str, str]:
    if literal:
        return "--set-literal", f"{path}={text}"
    if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"":
        return "--set-string", f"{path}={text[1:-1]}"
    return "--set", f"{path}={text}"
