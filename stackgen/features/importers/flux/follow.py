"""Follow a cluster's folder to every Kustomization, as Flux does."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from stackgen.base.errors import InputError, Mark, redact
from stackgen.base.tree import dig, kind_of
from stackgen.compiler.manifests.kustomize import NAMES
from stackgen.compiler.manifests.substitution import UnknownVariableError, is_substituted, substitute
from stackgen.deep.content.contents import maps
from stackgen.deep.content.kustomization import FIELDS, RemoteBaseError
from stackgen.features.importers.flux.artifact import Artifact, checkout, generated
from stackgen.features.importers.flux.build import Build, Item, Kustomize, build, overlaid
from stackgen.features.importers.flux.old import SOURCE_GROUP, Key, OldCluster, Skip, Unit, source_of
from stackgen.model import layout
from stackgen.model.files import inner_path
from stackgen.model.flux_names import is_kustomization
from stackgen.model.plan import Identity, Object, identify
from stackgen.yamlio.emit import emit
from stackgen.yamlio.read import read_all

_MARKER = re.compile(rb'#\s*\{\s*"\$imagepolicy"')
_VERSION = re.compile(rb"# Flux Version: v(\d+\.\d+)")
_TYPES: dict[tuple[str, ...], type] = {
    ("path",): str,
    ("dependsOn",): list,
    ("postBuild",): dict,
    ("postBuild", "substitute"): dict,
    ("commonMetadata", "labels"): dict,
    ("commonMetadata", "annotations"): dict,
    ("decryption", "secretRef", "name"): str,
}
_COMPONENTS, _SYNC = "gotk-components.yaml", "gotk-sync.yaml"


def follow(
    repository: Mapping[str, bytes], name: str, path: str, sources: Sequence[str], run: Kustomize
) -> OldCluster:
    """Builds a cluster's folder and every Kustomization that it leads to.

    `sources` names more sources that hold this repository.
    """
    files = checkout(repository)
    inside = [file for file in files if not path or file.startswith(f"{path}/")]
    flux_files = [file for file in inside if posixpath.basename(file) in (_COMPONENTS, _SYNC)]
    homes = sorted(set(map(posixpath.dirname, flux_files)))
    root = _build_root(files, homes, {"path": path}, run)
    bootstrap = _bootstrap(root, path)
    if any(bootstrap["spec"].get(key) for key in FIELDS):
        root = _build_root(files, homes, bootstrap["spec"], run)
    wanted = source_of(bootstrap["spec"].get("sourceRef"), bootstrap)
    source = next(
        (item.data for item in root.items if identify(item.data) == wanted), _placeholder_source(wanted)
    )
    versions = (_VERSION.search(files[file][:2000]) for file in flux_files)
    cluster = OldCluster(
        name=name,
        path=path,
        bootstrap=bootstrap,
        source=source,
        flux_version=next((v[1].decode() for v in versions if v), None),
    )
    items = [
        item
        for item in root.items
        if item.file not in flux_files
        and identify(item.data) not in (identify(bootstrap), wanted)
        and not dig(item.data, "metadata", "labels", layout.CLUSTER_LABEL)  # stackgen's own sync.yaml
    ]
    cluster.loose = [item.data for item in items]
    cluster.skipped = [Skip(home, "Flux's own bootstrap folder is left alone") for home in homes]
    cluster.skipped += [
        Skip(str(identify(item.data)), "the bootstrap Kustomization owns it", _mark(root, item, files.places))
        for item in items
        if not is_kustomization(item.data)
    ]
    _Walk(cluster, repository, sources, run).run(root, items, files.places)
    return cluster


def _build_root(files: Artifact, homes: list[str], spec: Object, run: Kustomize) -> Build:
    try:
        with suppress(RemoteBaseError):
            return build(files, spec, run)
        only_sync = emit({"resources": [_SYNC]}).encode()
        plain = {path: only_sync for home in homes for name in NAMES if (path := f"{home}/{name}") in files}
        return build(overlaid(files, plain), spec, run)
    except RemoteBaseError as error:
        message = f"{spec['path']} needs the remote base {error}, which is never fetched"
        raise InputError(message, hint="copy it into the repository, or give it a Kustomization") from None


def _bootstrap(root: Build, path: str) -> Object:
    """Returns the Kustomization that applies the cluster's folder, or makes up the usual one.

    `flux bootstrap` names it after its namespace; one that was made by hand is known by its path alone.
    """
    found = [
        item.data
        for item in root.items
        if is_kustomization(item.data) and inner_path(str(dig(item.data, "spec", "path") or "")) == path
    ]
    usual = [data for data in found if identify(data).name == identify(data).namespace]
    if usual or (found and path):
        return (usual or found)[0]
    return {
        "apiVersion": "kustomize.toolkit.fluxcd.io/v1",
        "kind": "Kustomization",
        "metadata": {"name": "flux-system", "namespace": "flux-system"},
        "spec": {"path": path, "sourceRef": {"kind": "GitRepository", "name": "flux-system"}},
    }


def _placeholder_source(source: Identity) -> Object:
    metadata = {"name": source.name, "namespace": source.namespace}
    return {"apiVersion": f"{SOURCE_GROUP}/v1", "kind": source.kind, "metadata": metadata, "spec": {}}


def _mark(built: Build, item: Item, places: Mapping[str, str]) -> Mark | None:
    if not item.file or item.file not in places:
        return None
    with suppress(InputError):
        for document in read_all(built.files[item.file].decode("utf-8-sig", "replace"), places[item.file]):
            if all(dig(document, *at) == dig(item.data, *at) for at in (("kind",), ("metadata", "name"))):
                return document.mark  # type: ignore[no-any-return]
    return Mark(places[item.file])


def _markers(content: bytes, file: str) -> Iterator[Mark]:
    for found in _MARKER.finditer(content):
        yield Mark(file, content.count(b"\n", 0, found.start()) + 1)


class _Walk:
    def __init__(
        self, cluster: OldCluster, repository: Mapping[str, bytes], sources: Sequence[str], run: Kustomize
    ) -> None:
        self.cluster = cluster
        self.repository = repository
        self.sources = sources
        self.kustomize = run
        self.checkouts: dict[str, Artifact] = {}

    def run(self, root: Build, items: list[Item], places: Mapping[str, str]) -> None:
        """Builds the Kustomizations among `items`, and those nested in them.

        A Kustomization's source may be made by one that comes later, so it waits until that is built.
        """
        waiting = self.found_in(root, items, places, None)
        while ready := [unit for unit in waiting if self.can_read(unit)]:
            waiting = [unit for unit in waiting if unit not in ready]
            for unit in ready:
                self.read(unit)
                if unit.build and "kubeConfig" not in unit.spec:  # or else they are another cluster's
                    waiting += self.found_in(unit.build, unit.items, unit.places, unit)
        for unit in waiting:
            source = source_of(unit.spec.get("sourceRef"), unit.data)
            unit.obstacle = f"its source, {source}, is another repository; if it is this one, use --source"

    def found_in(
        self, built: Build, items: list[Item], places: Mapping[str, str], parent: Unit | None
    ) -> list[Unit]:
        above = parent.spec if parent else self.cluster.bootstrap["spec"]
        post_build: Any = above.get("postBuild")
        units = []
        for item in (item for item in items if is_kustomization(item.data)):
            unit = Unit(
                data=item.data, listed=identify(item.data), parent=parent, mark=_mark(built, item, places)
            )
            if item.file in places and item.file:
                unit.markers = list(_markers(built.files[item.file], places[item.file]))
            if is_substituted(item.data, post_build):
                self.substitute(unit, post_build)
            unit.data = _with_common_metadata(unit.data, above.get("commonMetadata"))
            unit.obstacle = unit.obstacle or _malformed(unit.data)
            if unit.key == Key.of(self.cluster.bootstrap):
                continue
            if first := self.cluster.units.get(unit.key):
                first.obstacle = "two Kustomizations apply it"
                continue
            self.cluster.units[unit.key] = unit
            (parent.children if parent else []).append(unit)
            units += [] if unit.obstacle else [unit]
        return units

    def substitute(self, unit: Unit, post_build: Object) -> None:
        """Fills the parent's variables into a nested Kustomization.

        The root that takes it over substitutes nothing.
        """
        try:
            unit.data = _substituted(unit.data, post_build)
        except UnknownVariableError as error:
            unit.obstacle = f"its spec holds {error}, which its parent fills in from the cluster"

    def can_read(self, unit: Unit) -> bool:
        try:
            return self.artifact(source_of(unit.spec.get("sourceRef"), unit.data)) is not None
        except InputError:
            return True  # so that `read` gives the reason

    def read(self, unit: Unit) -> None:
        try:
            files = self.artifact(source_of(unit.spec.get("sourceRef"), unit.data))
            assert files is not None
            unit.places = files.places
            unit.build = build(files, unit.spec, self.kustomize)
        except RemoteBaseError as error:
            unit.obstacle = f"it needs the remote base {error}, which is never fetched"
        except InputError as error:
            problem = error.problems[0]
            where = f" ({problem.mark})" if problem.mark else ""
            unit.obstacle = f"it can't be built: {redact(problem.message)}{where}"
        else:
            for path in unit.build.files.keys() & files.places.keys():
                unit.markers += _markers(files[path], files.places[path])
            unit.markers = sorted(set(unit.markers))

    def artifact(self, source: Identity) -> Artifact | None:
        """Returns a source's files, or None unless the source is known to hold this repository."""
        if source.kind == "ExternalArtifact":
            return self.generated(source)
        own = self.cluster.source
        data = next((each for each in (own, *self.cluster.objects()) if identify(each) == source), None)
        named = source.name in self.sources or f"{source.namespace}/{source.name}" in self.sources
        if not (named or data is own or (data and _address(data) == _address(own) and _address(own)[0])):
            return None
        ignore = str(dig(data, "spec", "ignore") or "")
        if ignore not in self.checkouts:
            self.checkouts[ignore] = checkout(self.repository, ignore)
        return self.checkouts[ignore]

    def generated(self, source: Identity) -> Artifact | None:
        for data in self.cluster.objects():
            if data["kind"] != "ArtifactGenerator" or identify(data).namespace != source.namespace:
                continue
            for artifact in maps(dig(data, "spec", "artifacts")):
                if artifact.get("name") == source.name:
                    inputs = {
                        str(each.get("alias")): self.artifact(source_of(each, data))
                        for each in maps(dig(data, "spec", "sources"))
                        if each.get("kind") != "ExternalArtifact"
                    }
                    return generated(artifact, {k: v for k, v in inputs.items() if v is not None})
        return None


def _malformed(kustomization: Object) -> str:
    """Returns why a Kustomization is malformed, or empty text if it is not.

    Only wrong types count here. Fields that the fleet's Flux lacks are found when it is rendered.
    """
    spec = kustomization.get("spec")
    if not isinstance(spec, dict) or not kustomization["metadata"].get("namespace"):
        return "it has no spec, or no namespace"
    wrong = (path for path, kind in _TYPES.items() if not isinstance(dig(spec, *path) or kind(), kind))
    return next((f"its {'.'.join(path)} is {kind_of(dig(spec, *path))}" for path in wrong), "")


def _with_common_metadata(data: Object, common: Any) -> Object:
    metadata = data["metadata"]
    given = {key: dig(common, key) for key in ("labels", "annotations")}
    added = {key: {**(metadata.get(key) or {}), **entries} for key, entries in given.items() if entries}
    return {**data, "metadata": {**metadata, **added}}


def _address(source: Object) -> tuple[str, object]:
    """Returns a source's URL and ref in a form that is equal for ssh and https."""
    url = re.sub(r"^\w+://([^/@]*@)?", "", str(dig(source, "spec", "url") or ""))
    return url.rstrip("/").removesuffix(".git"), dig(source, "spec", "ref")


def _substituted(node: Any, post_build: Object) -> Any:
    """Substitutes variables in every text of a tree.

    Flux parses the result again, so a whole value may become a boolean.
    """
    if isinstance(node, dict):
        return {key: _substituted(value, post_build) for key, value in node.items()}
    if isinstance(node, list):
        return [_substituted(item, post_build) for item in node]
    if not isinstance(node, str) or "$" not in node:
        return node
    text = substitute(node, post_build)
    return {"true": True, "false": False}.get(text, text)
