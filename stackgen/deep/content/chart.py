"""A chart's files, read for what Helm doesn't report."""

from __future__ import annotations

import io
import json
import re
import tarfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any

from stackgen.base.errors import suggest
from stackgen.base.tree import dig
from stackgen.deep.content.contents import maps, texts
from stackgen.model.files import FileTree
from stackgen.model.kubernetes_apis import is_built_in
from stackgen.model.plan import Object
from stackgen.yamlio.read import Dialect, read_documents

_MOST_UNPACKED = 100 * 2**20  # Helm's own limit
_ACTION = re.compile(r"\{\{.*?(?:\}\}|\Z)", re.S)
_ASKS = re.compile(r'\.APIVersions\b(?:\.Has +"([^"]+)")?')
_TAKES_ALL = re.compile(r"\b(?:range|toYaml|toJson)\b[^|}]*\.Values\b(?!\.)|\.Values *\| *to(?:Yaml|Json)")

Path = tuple[str, ...]


def read_map(content: bytes | None) -> Object:
    """Returns the first map in a YAML file, or an empty one. Errors are left for Helm to report."""
    documents = read_documents((content or b"").decode("utf-8-sig", "replace"), "", Dialect.MANIFEST)
    return next((document.data for document in documents if isinstance(document.data, dict)), {})


def below(files: Mapping[str, bytes], folder: str) -> FileTree:
    prefix = "" if folder in ("", ".") else f"{folder}/"
    return {path[len(prefix) :]: files[path] for path in files if path.startswith(prefix)}


class Chart:
    def __init__(self, files: FileTree) -> None:
        self.files = files

    @cached_property
    def metadata(self) -> Object:
        return read_map(self.files.get("Chart.yaml"))

    @property
    def name(self) -> str:
        return str(self.metadata.get("name") or "")

    @cached_property
    def dependencies(self) -> list[Object]:
        """Returns those of Chart.yaml, or else those of an older chart's requirements.yaml."""
        listed = self.metadata.get("dependencies")
        return maps(listed or read_map(self.files.get("requirements.yaml")).get("dependencies"))

    @cached_property
    def subcharts(self) -> dict[str, Chart]:
        names = sorted({path.split("/")[1] for path in self.files if path.startswith("charts/")})
        trees = (
            _unpacked(self.files[f"charts/{name}"])
            if f"charts/{name}" in self.files
            else below(self.files, f"charts/{name}")
            for name in names
        )
        return {chart.name: chart for chart in map(Chart, trees) if chart.name}

    @cached_property
    def asked_apis(self) -> frozenset[str]:
        """Returns the APIs that it asks `Capabilities` about, and an empty text if some aren't spelt out."""
        return frozenset(_ASKS.findall(self._all_code))

    @cached_property
    def asks_for_crds(self) -> bool:
        """Tells whether it may ask `Capabilities` about an API that is not Kubernetes' own."""
        return any(not api or not is_built_in(api.partition("/")[0]) for api in self.asked_apis)

    @cached_property
    def tells_upgrades(self) -> bool:
        return bool(re.search(r"\.Is(?:Upgrade|Install)\b", self._all_code))

    @cached_property
    def looks_up(self) -> bool:
        """Tells whether it reads objects from the cluster."""
        return bool(re.search(r"\blookup [\"$(.]", self._all_code))

    @cached_property
    def _all_code(self) -> str:
        return "\n".join([self._code, *(chart._all_code for chart in self.subcharts.values())])

    def unknown_keys(self, values: Object) -> Iterator[tuple[Path, str]]:
        """Yields the keys of `values` that neither defaults, schema nor templates mention, with hints."""
        nested = dict(self.subcharts)
        for entry in self.dependencies:
            if entry.get("alias") and str(entry.get("name")) in self.subcharts:
                nested[str(entry["alias"])] = self.subcharts[str(entry["name"])]
        for key, chart in nested.items():
            if isinstance(values.get(key), dict):
                for path, hint in chart.unknown_keys(values[key]):
                    if not self._mentions((key, *path)) and dig(self._defaults, key, *path) is None:
                        yield (key, *path), hint
        if not _TAKES_ALL.search(self._code):
            own = {key: value for key, value in values.items() if key not in nested and key != "global"}
            yield from self._unknown(own, self._defaults, self._schema, ())

    def _unknown(self, values: Object, defaults: Object, schema: Any, at: Path) -> Iterator[tuple[Path, str]]:
        described = dig(schema, "properties")
        known = {*defaults, *(described if isinstance(described, dict) else ())}
        if dig(schema, "additionalProperties") or dig(schema, "patternProperties"):
            known |= values.keys()
        for key, value in values.items():
            path, inner = (*at, key), defaults.get(key)
            if key not in known and not self._mentions(path):
                yield path, suggest(key, known, "see the chart's values.yaml")
            elif isinstance(value, dict) and isinstance(inner, dict) and inner and not self._takes_whole(key):
                yield from self._unknown(value, inner, dig(described, key), path)

    def _mentions(self, path: Path) -> bool:
        key, dotted = re.escape(path[-1]), ".".join(path)
        read = rf"\.{key}\b" if path[1:] else rf"Values\)?\.{key}\b"
        return bool(
            any(f"{switch}.".startswith(f"{dotted}.") for switch in self._switches)
            or re.search(rf'{read}|"{key}"', self._code)
            or re.search(rf"^[ #]*#[ #]*{key}:", self._values_text, re.M)
        )

    def _takes_whole(self, key: str) -> bool:
        """Tells whether a template uses the map `key` as a whole.

        A map that is copied or looped over may hold anything.
        """
        return bool(re.search(rf'\.{re.escape(key)}(?![\w.])|"{re.escape(key)}"', self._code))

    @cached_property
    def _switches(self) -> list[str]:
        conditions = (str(entry.get("condition") or "").split(",") for entry in self.dependencies)
        tags = (f"tags.{tag}" for entry in self.dependencies for tag in texts(entry.get("tags")))
        return [*(each.strip() for listed in conditions for each in listed), *tags]

    @cached_property
    def _code(self) -> str:
        """Returns the `{{ }}` actions of the chart's templates and defaults.

        Those of its library charts are included, since they read its values.
        """
        own = (c for path, c in self.files.items() if not path.startswith(("charts/", "crds/", "README")))
        actions = [found for content in own for found in _ACTION.findall(content.decode(errors="replace"))]
        libraries = (c._code for c in self.subcharts.values() if c.metadata.get("type") == "library")
        return "\n".join([*actions, *libraries])

    @cached_property
    def _values_text(self) -> str:
        return self.files.get("values.yaml", b"").decode(errors="replace")

    @cached_property
    def _defaults(self) -> Object:
        return read_map(self.files.get("values.yaml"))

    @cached_property
    def _schema(self) -> Any:
        with suppress(ValueError, RecursionError):
            return json.loads(self.files.get("values.schema.json", b"{}"))
        return {}


def _unpacked(archive: bytes) -> FileTree:
    tree: FileTree = {}
    size = 0
    with (
        suppress(tarfile.TarError, EOFError, OSError, zlib.error),
        tarfile.open(fileobj=io.BytesIO(archive)) as tar,
    ):
        for member in tar:
            if (size := size + member.size) > _MOST_UNPACKED:
                break
            if member.isfile() and (file := tar.extractfile(member)):
                tree[member.name.partition("/")[2]] = file.read()
    return tree
