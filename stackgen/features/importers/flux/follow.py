"""Follow a cluster's folder to every Kustomization, as Flux does."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from stackgen.base.errors import InputError, Mark, redact
from stackgen.base.tree import dig, kind_of
from stackgen.compiler.manifests.substitution import UnknownVariableError, is_substituted
from stackgen.deep.content.contents import maps
from stackgen.deep.content.kustomization import FIELDS, RemoteBaseError
from stackgen.features.importers.flux.artifact import Artifact, checkout, generated
from stackgen.features.importers.flux.bootstrap import address, branch_of, find_bootstrap, source_of
from stackgen.features.importers.flux.build import Build, Item, Kustomize, build
from stackgen.features.importers.flux.notes import with_notes
from stackgen.features.importers.flux.old import Key, OldCluster, Skip, Unit
from stackgen.features.importers.flux.variables import substituted
from stackgen.model import layout
from stackgen.model.flux_names import is_kustomization
from stackgen.model.plan import Identity, Object, identify
from stackgen.yamlio.read import read_all

_TYPES: dict[tuple[str, ...], type] = {
    ("path",): str,
    ("dependsOn",): list,
    ("postBuild",): dict,
    ("postBuild", "substitute"): dict,
    ("commonMetadata", "labels"): dict,
    ("commonMetadata", "annotations"): dict,
    ("decryption", "secretRef", "name"): str,
}
LOOSE = "cluster-objects"
_GIVEN_TO_OBJECTS = (
    *("interval", "retryInterval", "timeout", "prune", "force", "serviceAccountName", "decryption"),
    *("postBuild", "commonMetadata", "ignore", "wait", "healthCheckExprs", "sourceRef", "path"),
)


def follow(
    repository: Mapping[str, bytes], name: str, path: str, sources: Sequence[str], run: Kustomize
) -> OldCluster:
    """Builds a cluster's folder and every Kustomization that it leads to.

    `sources` names more sources that hold this repository.
    """
    files = checkout(repository)
    built = _build_root(files, {"path": path}, run)
    bootstrap = find_bootstrap(files, path, built)
    own = bootstrap.kustomization
    if any(own["spec"].get(key) for key in FIELDS):
        built = _build_root(files, own["spec"], run)
    spec = {key: value for key, value in own["spec"].items() if key in _GIVEN_TO_OBJECTS}
    shard = {k: v for k, v in (own["metadata"].get("labels") or {}).items() if k == layout.SHARD_LABEL}
    metadata = {"name": LOOSE, "namespace": identify(own).namespace, **({"labels": shard} if shard else {})}
    data = {**own, "metadata": metadata, "spec": spec}
    items = [item for item in built.items if not bootstrap.keeps(item)]
    root = Unit(
        data=data, listed=identify(own), parent=None, mark=None, build=built, items=items, places=files.places
    )
    cluster = OldCluster(name=name, path=path, bootstrap=bootstrap, root=root, repository=repository)
    cluster.units[root.key] = root
    cluster.skipped = [Skip(home, "Flux's own bootstrap is left alone") for home in bootstrap.homes]
    cluster.skipped += [Skip(url, "this remote base stays with Flux's bootstrap") for url in built.remote]
    _Walk(cluster, repository, sources, run).run()
    return cluster


def _build_root(files: Artifact, spec: Object, run: Kustomize) -> Build:
    try:
        return build(files, spec, run)
    except RemoteBaseError as error:
        message = f"{spec['path']} needs {error}, which is never fetched"
        raise InputError(message, hint="copy it into the repository, or give it a Kustomization") from None


def _mark(built: Build, item: Item, places: Mapping[str, str]) -> Mark | None:
    if not item.file or item.file not in places:
        return None
    with suppress(InputError):
        for document in read_all(built.files[item.file].decode("utf-8-sig", "replace"), places[item.file]):
            if all(dig(document, *at) == dig(item.data, *at) for at in (("kind",), ("metadata", "name"))):
                return document.mark  # type: ignore[no-any-return]
    return Mark(places[item.file])


class _Walk:
    def __init__(
        self, cluster: OldCluster, repository: Mapping[str, bytes], sources: Sequence[str], run: Kustomize
    ) -> None:
        self.cluster = cluster
        self.repository = repository
        self.sources = sources
        self.kustomize = run
        self.checkouts: dict[str, Artifact] = {}

    def run(self) -> None:
        """Builds the Kustomizations of the cluster's folder, and those nested in them.

        A Kustomization's source or variables may come from a later one, so it waits until that is built.
        """
        root = self.cluster.root
        pending = [(root, item) for item in root.items if is_kustomization(item.data)]
        waiting: list[Unit] = []
        while pending or any(map(self.can_read, waiting)):
            found = [(owner, item, self.unit(owner, item)) for owner, item in pending]
            stuck = all(x.obstacle for _, _, x in found) and not any(map(self.can_read, waiting))
            pending = [(owner, item) for owner, item, unit in found if unit.obstacle and not stuck]
            waiting += [x for owner, _, x in found if (stuck or not x.obstacle) and self.add(owner, x)]
            for unit in [*filter(self.can_read, waiting)]:
                waiting.remove(unit)
                self.read(unit)
                if "kubeConfig" not in unit.spec:  # or else they are another cluster's
                    pending += [(unit, item) for item in unit.items if is_kustomization(item.data)]
        for unit in waiting:
            source = source_of(unit.spec.get("sourceRef"), unit.data)
            unit.foreign = True
            unit.obstacle = f"its source, {source}, is another repository; if it is this one, use --source"

    def unit(self, owner: Unit, item: Item) -> Unit:
        """Returns a nested Kustomization as its owner applies it, since the root will do nothing to it."""
        assert owner.build
        sources = owner.build.sources(item)
        unit = Unit(
            data=with_notes(item.data, sources),
            listed=identify(item.data),
            parent=None if owner is self.cluster.root else owner,
            mark=_mark(owner.build, item, owner.places),
            heading=sources[0].heading,
        )
        try:
            if is_substituted(item.data, owner.spec.get("postBuild")):
                unit.data = substituted(unit.data, owner, self.cluster)
        except UnknownVariableError as error:
            unit.obstacle = f"its spec holds {error}, which its parent fills in from the cluster"
        if not isinstance(dig(unit.data, "metadata", "name"), str):
            unit.data, unit.obstacle = item.data, "its name is empty once variables are filled in"
        unit.data = _with_common_metadata(unit.data, owner.spec.get("commonMetadata"))
        unit.obstacle = unit.obstacle or _malformed(unit.data)
        return unit

    def add(self, owner: Unit, unit: Unit) -> bool:
        """Adds a Kustomization to the cluster, and tells whether it is one to build."""
        if unit.key == Key.of(self.cluster.bootstrap.kustomization):
            return False
        first = self.cluster.units.setdefault(unit.key, unit)
        if first.spec != unit.spec:
            first.obstacle = "two Kustomizations apply it, and they disagree"
        owner.children.append(first)
        return first is unit and not unit.obstacle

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
            unit.items = unit.build.items
        except RemoteBaseError as error:
            unit.obstacle = f"it needs {error}, which is never fetched"
        except InputError as error:
            problem = error.problems[0]
            where = f" ({problem.mark})" if problem.mark else ""
            unit.obstacle = f"it can't be built: {redact(problem.message)}{where}"

    def artifact(self, source: Identity) -> Artifact | None:
        """Returns a source's files, or None unless the source is known to hold this repository."""
        if source.kind == "ExternalArtifact":
            return self.generated(source)
        own, data = self.cluster.bootstrap.source, self.cluster.find(source)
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
    return address(dig(source, "spec", "url")), branch_of(source) or dig(source, "spec", "ref")
