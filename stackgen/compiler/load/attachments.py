"""Files under `inventory/` that layers name, such as a cluster's values or Secrets."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterable, Iterator
from typing import Any

from stackgen.base.patterns import fits
from stackgen.base.tree import Append, Map, Template, dig
from stackgen.model.stack_release import as_written

_EXPRESSION = re.compile(r"\$\{\{.*?(?:\}\}|\Z)", re.S)
_KUSTOMIZATION = re.compile(r"(?<!^inventory)/kustomization\.ya?ml$")


class Attachments:
    """The paths that some documents name, which `in` tests a file against."""

    def __init__(self, documents: Iterable[Any], values: bool = True) -> None:
        """Notes the paths that the documents name.

        Without `values`, only what is plainly deployed counts: too wide a guess would hide clusters.
        """
        paths = {path for document in documents for path in named_paths(document, values)}
        if not values:
            paths = {_KUSTOMIZATION.sub("", path) for path in paths}
        self._exact = {path for path in paths if "\0" not in path}
        self._patterns = [path.split("\0") for path in paths - self._exact]
        self._across_folders = values

    def __contains__(self, path: str) -> bool:
        while path:
            if path in self._exact or any(self._fits(path, pieces) for pieces in self._patterns):
                return True
            path = posixpath.dirname(path)
        return False

    def _fits(self, path: str, pieces: list[str]) -> bool:
        return fits(path, pieces) and (self._across_folders or path.count("/") == "".join(pieces).count("/"))


def named_paths(document: Any, values: bool = True) -> Iterator[str]:
    """Yields the paths that a document's addons name, with a NUL in place of each expression."""
    addons = dig(document, "addons")
    named = list(addons.values()) if isinstance(addons, Map) else []
    named += [x for addon in named if isinstance(dig(addon, "charts"), Map) for x in addon["charts"].values()]
    for addon in named:
        remote = dig(addon, "chart", "url") or dig(addon, "chart", "sourceRef")
        entries = [] if remote else [dig(addon, "chart", "path")]
        for key in ("valuesFiles", "manifests", "patches") if values else ("manifests", "patches"):
            listed = dig(addon, key)
            listed = listed.items if isinstance(listed, Append) else listed
            entries += listed if isinstance(listed, list) else [listed]
        for entry in filter(None, entries):
            entry = ("url" not in entry and entry.get("path")) if isinstance(entry, dict) else entry
            text = _EXPRESSION.sub("\0", entry.text) if isinstance(entry, Template) else entry
            if isinstance(text, str) and addon.mark and (values or text != "\0"):
                yield posixpath.normpath(posixpath.join(posixpath.dirname(as_written(addon.mark.file)), text))
