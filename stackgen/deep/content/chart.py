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

from stackgen.deep.content.contents import maps
from stackgen.model.files import FileTree
from stackgen.model.kubernetes_apis import is_built_in
from stackgen.model.plan import Object
from stackgen.yamlio.read import Dialect, read_documents

_MOST_UNPACKED = 100 * 2**20  # Helm's own limit
_ACTION = re.compile(r"\{\{.*?(?:\}\}|\Z)", re.S)
_ASKS = re.compile(r'\.APIVersions\b(?:\.Has +"([^"]+)")?')
_RANDOM = re.compile(
    r"(?<![.\w$])(?:rand[A-Z]\w+|gen[A-Z]\w+|uuidv4|htpasswd|bcrypt|encryptAES|shuffle|now)\b(?![\"'])"
)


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
    def held(self) -> dict[str, Chart]:
        """Returns the subcharts by their folder or archive in `charts/`."""
        names = sorted({path.split("/")[1] for path in self.files if path.startswith("charts/")})
        charts = {
            name: Chart(
                _unpacked(self.files[f"charts/{name}"])
                if f"charts/{name}" in self.files
                else below(self.files, f"charts/{name}")
            )
            for name in names
        }
        return {name: chart for name, chart in charts.items() if chart.name}

    @cached_property
    def subcharts(self) -> dict[str, Chart]:
        return {chart.name: chart for chart in self.held.values()}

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
    def is_random(self) -> bool:
        """Tells whether two runs on the same values may differ."""
        return bool(_RANDOM.search(self._all_code))

    @cached_property
    def asked_crd_files(self) -> list[bytes]:
        """Returns the files in its `crds/` and its subcharts' that name an API group that it asks about."""
        groups = {api.partition("/")[0] for api in self.asked_apis if api}
        custom = [group.encode() for group in groups if not is_built_in(group)]
        return [content for content in self._crd_files() if any(group in content for group in custom)]

    def _crd_files(self) -> Iterator[bytes]:
        own = (path for path in self.files if path.startswith("crds/"))
        yield from (self.files[path] for path in own if path.endswith((".yaml", ".yml", ".json")))
        for chart in self.subcharts.values():
            yield from chart._crd_files()

    @cached_property
    def _all_code(self) -> str:
        return "\n".join([self.code, *(chart._all_code for chart in self.subcharts.values())])

    @cached_property
    def actions(self) -> list[str]:
        """Returns the `{{ }}` actions of the chart's templates and defaults.

        Those of its library charts are included, since they read its values.
        """
        own = (c for path, c in self.files.items() if not path.startswith(("charts/", "crds/", "README")))
        actions = [found for content in own for found in _ACTION.findall(content.decode(errors="replace"))]
        libraries = (c.actions for c in self.subcharts.values() if c.metadata.get("type") == "library")
        return [*actions, *(action for each in libraries for action in each)]

    @cached_property
    def code(self) -> str:
        return "\n".join(self.actions)

    @cached_property
    def defaults(self) -> Object:
        return read_map(self.files.get("values.yaml"))

    @cached_property
    def schema(self) -> Any:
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
