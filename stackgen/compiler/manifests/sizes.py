"""Objects that the API server would refuse for their size."""

from __future__ import annotations

import json
from typing import Any

from stackgen.base import limits
from stackgen.base.errors import InputError, Mark
from stackgen.base.tree import Map, as_text, dig
from stackgen.model.plan import Object, identify

SURELY_SMALL = limits.OBJECT_BYTES // 6
"""YAML without aliases that is no longer than this fits, even if JSON escapes every character."""


def check_size(data: Object, mark: Mark | None, hint: str = "split it") -> None:
    """Raises if an object, its annotations or its data are too big for the API server."""
    size = sum(map(_json_size, data.values()))
    if size < limits.ANNOTATION_BYTES:
        return
    annotations = _entries(dig(data, "metadata", "annotations"))
    if sum(_length(key) + _length(value) for key, value in annotations.items()) > limits.ANNOTATION_BYTES:
        message = f"the annotations of {identify(data)} are over {limits.ANNOTATION_BYTES >> 10} KiB"
        raise InputError(message, mark, "Kubernetes takes no more; move the data to a ConfigMap")
    if data["apiVersion"] == "v1" and data["kind"] in ("ConfigMap", "Secret"):
        plain, coded = ("data", "binaryData") if data["kind"] == "ConfigMap" else ("stringData", "data")
        sizes = {key: _decoded_length(value) for key, value in _entries(data.get(coded)).items()}
        sizes |= {key: _length(value) for key, value in _entries(data.get(plain)).items()}
        if "sops" in data:  # which adds base64 of its own
            sizes = {key: max(size * 3 // 4 - 100, 0) for key, size in sizes.items()}
        check_data_size(str(identify(data)), sum(sizes.values()), mark)
    elif size > limits.OBJECT_BYTES:
        message = f"{identify(data)} is too big for etcd: {size:,} bytes, of at most {limits.OBJECT_BYTES:,}"
        raise InputError(message, mark, hint)


def check_data_size(subject: str, size: int, mark: Mark | None) -> None:
    """Raises if `size` bytes are more than a ConfigMap or a Secret may hold."""
    if size > limits.CONFIG_BYTES:
        message = f"{subject} is too big for etcd: {size:,} bytes of data, of at most {limits.CONFIG_BYTES:,}"
        raise InputError(message, mark, "split it")


def _json_size(node: Any) -> int:
    """Returns the size of a node as Go writes it in JSON, with `<` as `\\u003c`.

    Clusters share maps, so each is measured once.
    """
    if type(node) is Map and node.json_size:
        return node.json_size
    text = json.dumps(node, ensure_ascii=False, separators=(",", ":"))
    size = _length(text) + 5 * sum(map(text.count, "<>&"))
    if type(node) is Map:
        node.json_size = size
    return size


def _entries(node: Any) -> Object:
    return node if isinstance(node, dict) else {}


def _length(value: Any) -> int:
    return len(as_text(value).encode(errors="replace"))


def _decoded_length(value: Any) -> int:
    return len(as_text(value).replace("\n", "").rstrip("=")) * 3 // 4
