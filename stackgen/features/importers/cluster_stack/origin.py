"""A source folder or a release, read into one shape."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from stackgen.base.errors import InputError, Mark
from stackgen.base.tree import Map, as_text, dig, locate
from stackgen.base.versions import parse_version
from stackgen.deep.content.chart import below
from stackgen.model.files import FileTree
from stackgen.yamlio.read import Dialect, read_map
from stackgen.yamlio.text import decode

Unpack = Callable[[bytes, str], FileTree]
"""A function that takes an archive and its name, and returns its files."""

STAGES = "clusteraddon.yaml"
SHARED_VALUES = "cluster-addon-values.yaml"
_CLASS_ARCHIVE = re.compile(r"(([^-/]+-[^-/]+)-\d+-\d+)-cluster-class-[^/]+\.tgz")
_NO_CONTENT = re.compile(r"\..*|.*\.md|hashes\.json|LICENSE.*")


class Omission(NamedTuple):
    """Something that the stack doesn't do as the original does."""

    file: str
    message: str


@dataclass(kw_only=True)
class Origin:
    """A cluster stack's files, and the record of which were used and what was left out."""

    files: Mapping[str, bytes]
    name: str = ""  # <provider>-<name>
    prefix: str = ""  # the same with the Kubernetes minor: the class chart's release name
    kubernetes: str = ""
    class_chart: FileTree = field(default_factory=dict)
    class_place: str = "cluster-class"
    addon_charts: FileTree = field(default_factory=dict)  # one chart, or a folder for each
    addon_place: str = "cluster-addon"
    ranges: dict[str, str] = field(default_factory=dict)  # of upstream charts, by addon
    used: set[str] = field(default_factory=set)  # top-level names
    omissions: list[Omission] = field(default_factory=list)

    def document(self, path: str) -> Map:
        """Parses one of the files, and marks it as used."""
        self.used.add(path)
        return parse(self.files.get(path, b""), path)

    def omit(self, file: str, message: str) -> None:
        """Records something that the stack doesn't do as the original does."""
        if (omission := Omission(file, message)) not in self.omissions:
            self.omissions.append(omission)

    def unused(self) -> list[str]:
        """Returns the top-level files and folders that were not used, apart from docs and the like."""
        tops = {path.partition("/")[0] for path in self.files if path not in self.used}
        return sorted(name for name in tops - self.used if not _NO_CONTENT.fullmatch(name))


def parse(content: bytes, path: str) -> Map:
    return read_map(decode(content, path), path, Dialect.MANIFEST)


def read_origin(files: Mapping[str, bytes], unpack: Unpack) -> Origin:
    origin = Origin(files=files)
    if "metadata.yaml" in files:
        _read_release(origin, unpack)
    elif "cluster-class/Chart.yaml" in files:
        _read_source(origin)
    else:
        suffix = "/cluster-class/Chart.yaml"
        inner = sorted(path.removesuffix(suffix) for path in files if path.endswith(suffix))
        raise InputError(
            "this folder holds neither cluster-class/Chart.yaml nor a release's metadata.yaml",
            hint=f"name one of its folders: {', '.join(inner)}" if inner else "name a cluster stack's folder",
        )
    return origin


def _read_source(origin: Origin) -> None:
    file = "stack.yaml" if "stack.yaml" in origin.files else "csctl.yaml"
    if file not in origin.files:
        raise InputError("this folder has no csctl.yaml or stack.yaml", hint="one of them names the stack")
    older, newer = origin.document("csctl.yaml"), origin.document("stack.yaml")
    config, inside = (newer, ()) if file == "stack.yaml" else (older, ("config",))
    provider = _word(config, file, *inside, "provider", *(("type",) if inside else ()))
    origin.name = f"{provider}-{_word(config, file, *inside, 'clusterStackName')}"
    major, minor = _set_kubernetes(origin, config, file, *inside, "kubernetesVersion")
    origin.prefix = f"{origin.name}-{major}-{minor}"
    if isinstance(ranges := newer.get("addons"), dict):
        origin.ranges = {name: as_text(allowed) for name, allowed in ranges.items()}
    origin.class_chart = below(origin.files, origin.class_place)
    origin.addon_charts = below(origin.files, origin.addon_place)
    origin.used |= {origin.class_place, origin.addon_place}


def _read_release(origin: Origin, unpack: Unpack) -> None:
    _set_kubernetes(origin, origin.document("metadata.yaml"), "metadata.yaml", "versions", "kubernetes")
    classes = [found for path in origin.files if (found := _CLASS_ARCHIVE.fullmatch(path))]
    if len(classes) != 1:
        message = f"this release has {len(classes)} files named <stack>-cluster-class-<version>.tgz"
        raise InputError(message, hint="put all the files of one release into the folder")
    origin.class_place, origin.prefix, origin.name = classes[0].group(0, 1, 2)
    pattern = re.compile(rf"{re.escape(origin.prefix)}-cluster-addon-[^/]+\.tgz")
    addons = [path for path in origin.files if pattern.fullmatch(path)]
    if len(addons) != 1:
        message = f"this release has {len(addons)} files named {origin.prefix}-cluster-addon-<version>.tgz"
        raise InputError(message, hint="put all the files of one release into the folder")
    origin.addon_place = addons[0]
    classes_tree, addon_tree = (unpack(origin.files[path], path) for path in (classes[0][0], addons[0]))
    origin.class_chart = _packaged(classes_tree)
    origin.addon_charts = addon_tree if STAGES in origin.files else _packaged(addon_tree)
    origin.used |= {*(path.removesuffix(".tgz") for path in addons), origin.class_place, origin.addon_place}


def _packaged(tree: FileTree) -> FileTree:
    """Returns a chart's files without the folder that `helm package` puts around them."""
    tops = [path.partition("/")[0] for path in tree if path.partition("/")[2] == "Chart.yaml"]
    return below(tree, tops[0]) if tops else tree


def _set_kubernetes(origin: Origin, document: Map, file: str, *path: str) -> tuple[int, ...]:
    text = _text(document, file, *path).removeprefix("v")
    version = parse_version(text)
    if not version or "." not in text:
        raise InputError(f"'{text}' is not a Kubernetes version", locate(document, *path), "write v1.34.2")
    origin.kubernetes = f"v{text}"
    if text.count(".") == 1:
        origin.kubernetes += ".0"
        origin.omit(
            file, f"it names no patch of Kubernetes {text}: set kubernetesVersion to the node image's"
        )
    return version.numbers[:2]


def _word(document: Map, file: str, *path: str) -> str:
    if not re.fullmatch("[a-z0-9][a-z0-9-]*", text := _text(document, file, *path)):
        hint = "use lower-case letters and digits"
        raise InputError(f"'{text}' can't be part of an object's name", locate(document, *path), hint)
    return text


def _text(document: Map, file: str, *path: str) -> str:
    value: Any = dig(document, *path)
    if value in (None, "") or isinstance(value, dict | list):
        raise InputError(f"{'.'.join(path)} is missing", document.mark or Mark(file), "give it a value")
    return as_text(value)
