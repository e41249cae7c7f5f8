"""The files and objects that an addon's `manifests` put into its folder."""

from __future__ import annotations

import posixpath
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count

from stackgen.base.errors import InputError, Mark, Problems
from stackgen.compiler.manifests import kustomize
from stackgen.compiler.manifests.collect import Collector
from stackgen.compiler.manifests.kinds import is_cluster_scoped, is_namespaced
from stackgen.compiler.manifests.subjects import has_open_subjects, subject_patches
from stackgen.compiler.manifests.transformers import with_default_namespace
from stackgen.compiler.resolve.evaluate import Evaluator
from stackgen.model.files import Files, FileTree
from stackgen.model.plan import AddonPlan, Bundle, Resource


@dataclass(kw_only=True)
class _Entry:
    """One entry of `manifests`. Its components come last, since they change every entry's objects."""

    path: str
    mark: Mark
    collector: Collector
    resources: list[str] = field(default_factory=list)
    components: list[str] = field(default_factory=list)
    objects: list[Resource] = field(default_factory=list)  # of the resources

    @cached_property
    def _top(self) -> str:
        """The files keep their layout below their common folder, so kustomize's relative paths still hold."""
        return posixpath.commonpath([*map(self.collector.files.absolute, (self.path, *self.collector.tree))])

    @cached_property
    def written(self) -> tuple[str, FileTree, list[str], list[str]]:
        """Returns the name that it is written as, and its files, resources and components below that."""

        def below(inner: str) -> str:
            return posixpath.relpath(self.collector.files.absolute(inner), self._top or ".")

        files = {below(inner): content for inner, content in self.collector.tree.items()}
        name = posixpath.basename(self._top) or "repository"
        return name, files, [*map(below, self.resources)], [*map(below, self.components)]


class ManifestReader:
    """A reader of `manifests`, with a cache of the entries that are the same on every cluster."""

    def __init__(self, files: Files) -> None:
        self._files = files
        self._entries: dict[str, _Entry] = {}

    def bundle(
        self,
        paths: list[tuple[str, Mark]],
        addon: AddonPlan,
        evaluator: Evaluator,
        problems: Problems,
        *,
        varies: bool,
    ) -> Bundle:
        """Reads the given entries of an addon's `manifests` into its files and objects.

        `varies` says that the addon's settings have expressions, so no other cluster gets this bundle.
        """
        bundle, failures, read = Bundle(), Problems(), list[_Entry]()
        for path, mark in paths:
            with failures.catching():
                read.append(self._entry(path, mark, evaluator, varies))
                bundle.objects += read[-1].objects
        for entry, folder in ((each, inner) for each in read for inner in each.components):
            with failures.catching():
                bundle.objects = kustomize.build(entry.collector, folder, entry.mark, bundle.objects)
        taken = {name.lower() for name in kustomize.NAMES}
        for entry in read:
            _add(bundle, entry, taken)
            problems.add(entry.collector.warnings)
            _check_secrets(entry, addon, failures)
        failures.raise_errors()
        if not bundle.objects and bundle.complete and not (addon.has_flux_objects or addon.spec.charts):
            hint = "Flux would prune everything; to remove the addon, set enabled: false"
            raise InputError("the manifests hold no objects", addon.at("manifests"), hint)
        _give_namespace(bundle, addon.namespace, problems)
        return bundle

    def _entry(self, path: str, mark: Mark, evaluator: Evaluator, varies: bool) -> _Entry:
        if path in self._entries:
            return self._entries[path]
        try:
            entry = self._read(Collector(self._files, evaluator.names), path, mark)
        except InputError as error:
            raise error.at(mark) from None
        if varies and evaluator.names["cluster"]["name"] in path:  # no other is likely to want it
            evaluator.read_alone.update(entry.collector.tree)
        elif not entry.collector.templated and not entry.components:
            self._entries[path] = entry
        return entry

    def _read(self, collector: Collector, path: str, mark: Mark) -> _Entry:
        path = path.removesuffix(".j2")
        if posixpath.basename(path) in kustomize.NAMES:
            path = posixpath.dirname(path) or "."
        entry = _Entry(path=path, mark=mark, collector=collector)
        for unit in kustomize.units(collector, path):
            if not self._files.is_folder(unit):
                found = collector.objects(unit, mark)
                entry.resources += [unit] if found else []
                entry.objects += found
            elif kustomize.read_kustomization(collector, unit, mark).get("kind") == "Component":
                entry.components.append(unit)
            else:
                entry.resources.append(unit)
                entry.objects += kustomize.build(collector, unit, mark, [])
        return entry


def _check_secrets(entry: _Entry, addon: AddonPlan, problems: Problems) -> None:
    for name, where in () if addon.spec.allow_plaintext_secrets else entry.collector.plaintext:
        hint = "encrypt it with SOPS, or set allowPlaintextSecrets: true on the addon"
        problems.error(f"Secret {name} would be committed in plaintext", where or entry.mark, hint)
    for path, where in entry.collector.undecrypted:
        hint = "list it in the `envs` or `files` of a secretGenerator, reached by `resources` and not `bases`"
        problems.error(
            f"{path} is encrypted, and Flux would never decrypt it here", where or entry.mark, hint
        )


def _add(bundle: Bundle, entry: _Entry, taken: set[str]) -> None:
    wanted, files, resources, components = entry.written
    names = (wanted if number == 1 else f"{number}-{wanted}" for number in count(1))
    name = next(name for name in names if name.lower() not in taken)
    taken.add(name.lower())

    def placed(path: str) -> str:
        return posixpath.normpath(posixpath.join(name, path))

    bundle.files |= {placed(path): content for path, content in files.items()}
    bundle.resources += map(placed, resources)
    bundle.components += map(placed, components)
    bundle.patterns += entry.collector.patterns
    bundle.encrypted |= entry.collector.encrypted
    bundle.templated |= entry.collector.templated
    bundle.complete &= entry.collector.complete


def _give_namespace(bundle: Bundle, namespace: str | None, problems: Problems) -> None:
    """Gives the addon's namespace to the objects and subjects that name none, or warns that it has none."""
    homeless = [x for x in bundle.objects if not x.data["metadata"].get("namespace")]
    if not namespace:
        for resource in (x for x in homeless if is_namespaced(x.data)):
            data = resource.data
            message = f"{data['kind']} '{data['metadata']['name']}' has no namespace, so Flux can't apply it"
            problems.warn(message, resource.mark, "set `namespace` on the addon or in the manifest")
        return
    subjects = not bundle.complete or any(has_open_subjects(x.data) for x in bundle.objects)
    if subjects:
        bundle.subject_patches = subject_patches(bundle.objects, namespace, complete=bundle.complete)
    if subjects or not all(is_cluster_scoped(x.data) for x in homeless):
        bundle.needs_namespace = True
        bundle.objects = [with_default_namespace(resource, namespace) for resource in bundle.objects]
