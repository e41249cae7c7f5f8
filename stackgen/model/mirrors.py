"""`mirrors`: where an air-gapped cluster finds sources and images."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

_CONTAINERS = ("containers", "initContainers", "ephemeralContainers")


@dataclass(frozen=True)
class Mirrors:
    """Prefixes and their replacements. One with a scheme is for sources; one without, for images too."""

    pairs: tuple[tuple[str, str], ...] = ()

    def source(self, url: str) -> str:
        return _rewrite(url, self.pairs) or url

    def original(self, url: str) -> str:
        """The URL that `source` made this one from."""
        for prefix, mirror in sorted(self.pairs, key=lambda pair: -len(pair[1])):
            if found := _rewrite(url, [(mirror, prefix)]):
                return found
        return url

    @property
    def for_images(self) -> list[tuple[str, str]]:
        return [(prefix, mirror.rpartition("://")[2]) for prefix, mirror in self.pairs if "://" not in prefix]

    def images(self, references: Iterable[str]) -> list[dict[str, str]]:
        """As kustomize's `images` field, which takes whole names and not prefixes."""
        pairs = self.for_images
        renamed = (
            (name, _rewrite(_in_full(name), pairs)) for name in sorted(set(map(image_name, references)))
        )
        return [{"name": name, "newName": new} for name, new in renamed if new and new != name]


def _rewrite(address: str, pairs: Iterable[tuple[str, str]]) -> str | None:
    """The longest prefix wins, and a prefix ends where a path segment does."""
    scheme, _, bare = address.rpartition("://")
    for prefix, replacement in sorted(
        pairs, key=lambda pair: (-len(pair[0].rpartition("://")[2]), -len(pair[0]))
    ):
        subject, prefix = address if "://" in prefix else bare, prefix.rstrip("/")
        if subject == prefix or subject.startswith(f"{prefix}/"):
            lead = f"{scheme}://" if scheme and "://" not in replacement else ""
            return lead + replacement.rstrip("/") + subject[len(prefix) :]
    return None


def image_name(reference: str) -> str:
    """Without its tag and digest."""
    return re.sub(r":[^/]*$", "", reference.partition("@")[0])


def _in_full(name: str) -> str:
    """`nginx` is `docker.io/library/nginx`."""
    first, slash, _ = name.partition("/")
    if not slash or not ("." in first or ":" in first or first == "localhost"):
        name = f"docker.io/{name}"
    return re.sub(r"^(?:index\.)?docker\.io/(?=[^/]+$)", "docker.io/library/", name)


def find_images(data: Any) -> Iterator[str]:
    """Those of every pod spec, however deep a custom resource nests it."""
    if isinstance(data, list):
        for item in data:
            yield from find_images(item)
    elif isinstance(data, dict) and data.get("kind") != "CustomResourceDefinition":
        for key, value in data.items():
            if key in _CONTAINERS and isinstance(value, list):
                yield from (
                    c["image"] for c in value if isinstance(c, dict) and isinstance(c.get("image"), str)
                )
            else:
                yield from find_images(value)


def with_images(data: Any, names: dict[str, str], key: str = "") -> Any:
    """A copy in which containers have other images, with the same tags."""
    if isinstance(data, list):
        return [with_images(item, names, key) for item in data]
    if not isinstance(data, dict):
        return data
    result = {name: with_images(value, names, name) for name, value in data.items()}
    if key in _CONTAINERS and (old := image_name(str(data.get("image")))) in names:
        result["image"] = str(names[old]) + data["image"][len(old) :]
    return result
