"""The files and objects that an addon's `manifests` put into its folder."""

from __future__ import annotations

import posixpath
from dataclasses import dataclass
from itertools import count

from stackgen.base.errors import InputError, Mark, Problems
from stackgen.base.tree import dig
from stackgen.compiler.manifests import kustomize
from stackgen.compiler.manifests.collect import Collector
from stackgen.compiler.manifests.kinds import is_cluster_scoped, is_namespaced
from stackgen.compiler.manifests.patching import with_metadata
from stackgen.compiler.resolve.evaluate import Evaluator
from stackgen.model.files import Files, FileTree
from stackgen.model.plan import AddonPlan, Bundle, Resource


@dataclass(kw_only=True)
class _Entry:
    """One entry of `manifests`, with paths relative to the folder or file that it will be written as."""

    name: str
    files: FileTree
    resources: list[str]
    components: list[str]
    objects: list[Resource]
    collector: Collector


class ManifestReader:
    """A reader of `manifests`, with a cache of the entries that are the same on every cluster."""

    def __init__(self, files: Files) -> None:
        self._files = files
        self._entries: dict[str, _Entry] = {}

    def bundle(
        self, paths: list[tuple[str, Mark]], addon: AddonPlan, evaluator: Evaluator, problems: Problems
    ) -> Bundle:
        """Reads the given entries of an addon's `manifests` into its files and objects."""
        bundle = Bundle()
        taken = {name.lower() for name in kustomize.NAMES}
        failures = Problems()
        for path, mark in paths:
            with failures.catching():
                entry = self._entry(path, mark, evaluator, bundle.objects)
                _add(bundle, entry, taken)
                problems.add(entry.collector.warnings)
                for name, where in () if addon.spec.allow_plaintext_secrets else entry.collector.plaintext:
                    hint = "encrypt it with SOPS, or set allowPlaintextSecrets: true on the addon"
                    failures.error(f"Secret {name} would be committed in plaintext", where or mark, hint)
        failures.raise_errors()
        if not bundle.objects and bundle.complete and not addon.spec.chart and not addon.spec.source:
            hint = "Flux would prune everything; to remove the addon, set enabled: false"
            raise InputError("the manifests hold no objects", addon.at("manifests"), hint)
        _give_namespace(bundle, addon.namespace, problems)
        return bundle

    def _entry(self, path: str, mark: Mark, evaluator: Evaluator, earlier: list[Resource]) -> _Entry:
        if path in self._entries:
            return self._entries[path]
        try:
            entry = self._read(Collector(self._files, evaluator.names), path, mark, earlier)
        except InputError as error:
            raise error.at(mark) from None
        if not entry.collector.templated and not entry.components:
            self._entries[path] = entry
        return entry

    def _read(self, collector: Collector, path: str, mark: Mark, earlier: list[Resource]) -> _Entry:
        path = path.removesuffix(".j2")
        if posixpath.basename(path) in kustomize.NAMES:
            path = posixpath.dirname(path) or "."
        resources, components, objects = [], [], list[Resource]()
        for unit in kustomize.units(collector, path):
            if not self._files.is_folder(unit):
                found = collector.objects(unit, mark)
                resources += [unit] if found else []
                objects += found
            elif kustomize.read_kustomization(collector, unit, mark).get("kind") == "Component":
                components.append(unit)
                objects = kustomize.build(collector, unit, mark, [*earlier, *objects])
                earlier.clear()
            else:
                resources.append(unit)
                objects += kustomize.build(collector, unit, mark, [])
        # The files keep their layout below their common folder, so kustomize's relative paths still hold.
        top = posixpath.commonpath([self._files.absolute(p) for p in (path, *collector.tree)])

        def below(inner: str) -> str:
            return posixpath.relpath(self._files.absolute(inner), top or ".")

        files = {below(inner): content for inner, content in collector.tree.items()}
        name = posixpath.basename(top) or "repository"
        return _Entry(
            name=name,
            files=files,
            resources=[*map(below, resources)],
            components=[*map(below, components)],
            objects=objects,
            collector=collector,
        )


def _add(bundle: Bundle, entry: _Entry, taken: set[str]) -> None:
    names = (entry.name if number == 1 else f"{number}-{entry.name}" for number in count(1))
    name = next(name for name in names if name.lower() not in taken)
    taken.add(name.lower())

    def placed(path: str) -> str:
        return posixpath.normpath(posixpath.join(name, path))

    bundle.files |= {placed(path): content for path, content in entry.files.items()}
    bundle.resources += map(placed, entry.resources)
    bundle.components += map(placed, entry.components)
    bundle.objects += entry.objects
    bundle.encrypted |= entry.collector.encrypted
    bundle.templated |= entry.collector.templated
    bundle.complete &= entry.collector.complete


def _give_namespace(bundle: Bundle, namespace: str | None, problems: Problems) -> None:
    bundle.needs_namespace = bool(namespace) and not bundle.complete
    for index, resource in enumerate(bundle.objects):
        data = resource.data
        subjects = data.get("subjects") if data["kind"].endswith("RoleBinding") else None
        if namespace and isinstance(subjects, list):
            bundle.needs_namespace |= any(
                dig(s, "kind") == "ServiceAccount" and not s.get("namespace") for s in subjects
            )
        if is_cluster_scoped(data):
            if data["metadata"].get("namespace"):
                bundle.objects[index] = with_metadata(resource, namespace=None)
        elif not data["metadata"].get("namespace"):
            if namespace:
                bundle.needs_namespace = True
                bundle.objects[index] = with_metadata(resource, namespace=namespace)
            elif is_namespaced(data):
                message = (
                    f"{data['kind']} '{data['metadata']['name']}' has no namespace, so Flux can't apply it"
                )
                problems.warn(message, resource.mark, "set `namespace` on the addon or in the manifest")
