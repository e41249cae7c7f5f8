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
        """Returns a source's URL at its mirror, or the URL itself if no prefix matches."""
        return _rewrite(url, self.pairs) or url

    def original(self, url: str) -> str:
        """Returns the upstream URL that a mirrored one stands for, which reverses `source`."""
        for prefix, mirror in sorted(self.pairs, key=lambda pair: -len(pair[1])):
            if found := _rewrite(url, [(mirror, prefix)]):
                return found
        return url

    @property
    def for_images(self) -> list[tuple[str, str]]:
        """Returns the pairs that apply to images, with the mirrors' schemes dropped."""
        return [(prefix, mirror.rpartition("://")[2]) for prefix, mirror in self.pairs if "://" not in prefix]

    def images(self, references: Iterable[str]) -> list[dict[str, str]]:
        """Returns kustomize's `images` field for these images, since it takes whole names, not prefixes."""
        pairs = self.for_images
        renamed = (
            (name, _rewrite(_in_full(name), pairs)) for name in sorted(set(map(image_name, references)))
        )
        return [{"name": name, "newName": new} for name, new in renamed if new and new != name]

    def is_rename(self, image: dict[str, Any]) -> bool:
        """Tells whether an entry of `images` sends an image to its mirror."""
        renames = self.images([str(image.get("name")).strip("()")])
        return any(each["newName"] == image.get("newName") for each in renames)


def _rewrite(address: str, pairs: Iterable[tuple[str, str]]) -> str | None:
    """Replaces the address's longest matching prefix, or returns None if none matches.

    A prefix must end where a path segment does.
    """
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
    """Returns an image's name without its tag and digest."""
    return re.sub(r":[^/]*$", "", reference.partition("@")[0])


def _in_full(name: str) -> str:
    """Adds the registry that a short image name implies: `nginx` is `docker.io/library/nginx`."""
    first, slash, _ = name.partition("/")
    if not slash or not ("." in first or ":" in first or first == "localhost"):
        name = f"docker.io/{name}"
    return re.sub(r"^(?:index\.)?docker\.io/(?=[^/]+$)", "docker.io/library/", name)


def find_images(data: Any) -> Iterator[str]:
    """Yields the images of every pod spec, however deep a custom resource nests it."""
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
    """Returns a copy in which containers' images are renamed by `names`, and keep their tags."""
    if isinstance(data, list):
        return [with_images(item, names, key) for item in data]
    if not isinstance(data, dict):
        return data
    result = {name: with_images(value, names, name) for name, value in data.items()}
    if key in _CONTAINERS and (old := image_name(str(data.get("image")))) in names:
        result["image"] = str(names[old]) + data["image"][len(old) :]
    return result
