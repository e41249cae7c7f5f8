"""Hide what may be secret in an object that is shown."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

from stackgen.base.tree import Step, dig

MASK = "(masked)"
_SECRET_KEY = re.compile(
    r"(?:password|passwd|passphrase|token|secret|(?:api|access|private|secret)[_-]?key)$", re.I
)
_NAMES_A_SECRET = re.compile(r"existing|pull|ref$", re.I)


def masked(node: Any, key: str = "") -> Any:
    """Masks a Secret's data wherever it is nested, patches to Secrets, and values named like credentials."""
    if isinstance(node, list):
        return [masked(item, key) for item in node]
    if not isinstance(node, dict):
        named = _SECRET_KEY.search(key) and not _NAMES_A_SECRET.search(key) and not isinstance(node, bool)
        embedded = isinstance(node, str) and (
            node.startswith("ENC[") or re.search(r"kind\W+Secret\b|stringData", node)
        )
        return MASK if node and (named or embedded) else node
    hidden = _hidden_keys(node)
    return {k: _blank(v) if k in hidden else masked(v, k) for k, v in node.items()}


def masked_at(node: Any, path: Sequence[Step]) -> Any:
    """Returns what `masked(node)` has at a path, or the mask that covers it, and masks nothing else."""
    key = ""
    for depth, step in enumerate(path):
        if isinstance(node, dict):
            if step in _hidden_keys(node):
                return MASK if path[depth + 1 :] else _blank(node[step])
            key = str(step)
        node = node[step]
    return masked(node, key)


def _hidden_keys(node: dict[Any, Any]) -> tuple[str, ...]:
    hidden: tuple[str, ...] = ()
    if node.get("kind") == "Secret" or "stringData" in node:
        hidden = ("data", "stringData")
    elif dig(node, "target", "kind") == "Secret":
        hidden = ("patch",)
    elif isinstance(node.get("name"), str) and _SECRET_KEY.search(node["name"]):
        hidden = ("value",)
    return (*hidden, "secretGenerator")


def _blank(node: Any) -> Any:
    return dict.fromkeys(node, MASK) if isinstance(node, dict) else MASK
