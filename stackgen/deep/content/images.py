"""Image references, as container runtimes read them."""

from __future__ import annotations

import re
from collections.abc import Iterator, Set
from typing import Any, NamedTuple

_HUB = "docker.io"
_IN_FULL = re.compile(
    r"[a-z0-9-]+(?:\.[a-z0-9-]+)+(?::\d+)?(?:/[a-z0-9._-]+)+(?=[:@])(?::\w[\w.-]*)?(?:@sha256:[0-9a-f]{64})?"
)


class Reference(NamedTuple):
    repository: str  # with its registry
    tag: str
    digest: str

    def same_image(self, other: Reference) -> bool:
        """Tells whether two references name one image. A digest decides where both have one."""
        if self.digest and other.digest:
            return self.digest == other.digest
        return bool(self.tag) and self[:2] == other[:2]


def parse_reference(image: str) -> Reference:
    name, _, digest = image.partition("@")
    tag = "" if digest else "latest"
    if ":" in name.rpartition("/")[2]:
        name, _, tag = name.rpartition(":")
    host, slash, path = name.partition("/")
    if not slash or not ("." in host or ":" in host or host == "localhost"):
        host, path = _HUB, name
    if host in (_HUB, f"index.{_HUB}", f"registry-1.{_HUB}"):
        host, path = _HUB, path if "/" in path else f"library/{path}"
    return Reference(f"{host}/{path}", tag, digest)


def operand_images(node: Any, key: str = "") -> Iterator[str]:
    """Yields the images that an operator is told to run, by an `image` field, a flag or a variable.

    Only a reference with a registry and a tag or digest counts, since other text is there too.
    """
    if isinstance(node, list):
        for item in node:
            yield from operand_images(item, key)
    elif isinstance(node, dict) and node.get("kind") not in ("CustomResourceDefinition", "Secret"):
        for name, value in node.items():
            yield from operand_images(value, f"env {node.get('name')}" if key == "env" else name)
    elif isinstance(node, str):
        if key in ("args", "command"):
            key, _, node = node.partition("=")
        if re.search("image|reloader", key, re.I) and _IN_FULL.fullmatch(node):
            yield node


def image_changes(old: Set[str], new: Set[str]) -> Iterator[str]:
    """Yields a line for each image that is replaced, added or dropped.

    An image is paired with the one that it replaces by its repository, or else by its last name.
    """
    gone, added = sorted(old - new), sorted(new - old)
    for start in (0, -1):
        for image in list(added):
            name = parse_reference(image).repository.split("/")[start:]
            alike = (each for each in gone if parse_reference(each).repository.split("/")[start:] == name)
            if former := next(alike, None):
                gone.remove(former)
                added.remove(image)
                yield f"{former} → {image}"
    yield from (f"adds {image}" for image in added)
    yield from (f"drops {image}" for image in gone)
