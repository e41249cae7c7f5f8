"""The filters that stackgen adds to Jinja2's, or replaces."""

from __future__ import annotations

import base64
import hashlib
import json
from collections.abc import Callable
from typing import Any

from stackgen.base.tree import as_text
from stackgen.base.versions import kubernetes_in_range
from stackgen.compiler.templating.data import to_data
from stackgen.yamlio.emit import emit_value


def _text(value: Any) -> str:
    return as_text(to_data(value))


def _tojson(value: Any, indent: int | None = None) -> str:
    """Writes a value as JSON. It replaces Jinja2's own filter, which escapes for HTML."""
    return json.dumps(to_data(value), indent=indent and min(indent, 8), sort_keys=True, ensure_ascii=False)


EXTRA_FILTERS: dict[str, Callable[..., Any]] = {
    "b64decode": lambda value: base64.b64decode(_text(value), validate=True).decode(),
    "b64encode": lambda value: base64.b64encode(_text(value).encode()).decode(),
    "semver": lambda value, allowed: kubernetes_in_range(_text(value), _text(allowed)),
    "sha256": lambda value: hashlib.sha256(_text(value).encode()).hexdigest(),
    "split": lambda value, separator=None, most=-1: _text(value).split(separator, most),
    "string": _text,
    "tojson": _tojson,
    "toyaml": lambda value: emit_value(to_data(value)),
}
