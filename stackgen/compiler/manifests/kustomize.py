"""Follow a kustomization: collect the files it names, and work out its objects."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator
from typing import Any

from stackgen.base import limits
from stackgen.base.errors import InputError, LimitError, Mark, redact
from stackgen.base.tree import Map, as_text, dig, locate
from stackgen.compiler.manifests.collect import SUFFIXES, Collector
from stackgen.compiler.manifests.entries import entries, read_inline
from stackgen.compiler.manifests.generators import absorb, generate
from stackgen.compiler.manifests.patching import apply_patch
from stackgen.compiler.manifests.replacements import apply_replacement
from stackgen.compiler.manifests.secrets import patches_in_plaintext
from stackgen.compiler.manifests.transformers import PLUGINS, transform, transform_as_plugin
from stackgen.model.files import beside
from stackgen.model.plan import Resource

NAMES = ("kustomization.yaml", "kustomization.yml", "Kustomization")
_REMOTE = re.compile(r"\w+://|git@|git::|(?:github|gitlab)\.com/|bitbucket\.org/")


def find_kustomization(collector: Collector, folder: str) -> str | None:
    paths = (posixpath.normpath(posixpath.join(folder, name)) for name in NAMES)
    return next(filter(collector.exists, paths), None)


def units(collector: Collector, path: str) -> Iterator[str]:
    """Yields the files and kustomization folders that a path stands for, found as Flux finds them."""
    if not collector.files.is_folder(path) or find_kustomization(collector, path):
        yield path
        return
    for name in dict.fromkeys(name.removesuffix(".j2") for name in collector.files.names(path)):
        inner = posixpath.normpath(posixpath.join(path, name))
        if not name.startswith(".") and (name.lower().endswith(SUFFIXES) or collector.files.is_folder(inner)):
            yield from units(collector, inner)


def read_kustomization(collector: Collector, folder: str, mark: Mark | None) -> Map:
    path = find_kustomization(collector, folder)
    if not path:
        raise InputError(
            f"there is no file or kustomization at {folder}", mark, "kustomize needs one or the other"
        )
    documents = collector.documents(path, mark)
    if len(documents) != 1 or not isinstance(documents[0], Map):
        raise InputError("a kustomization is one map", Mark(path), "list its files under `resources`")
    return documents[0]


def build(
    collector: Collector,
    folder: str,
    mark: Mark | None,
    given: list[Resource],
    above: tuple[str, ...] = (),
    *,
    decrypted: bool = True,
) -> list[Resource]:
    """Returns the objects of the kustomization in `folder`, and collects the files that it needs.

    A component also changes the `given` objects. `decrypted` says that Flux looks here for SOPS files.
    """
    if folder in above:
        raise InputError(
            f"kustomizations include each other: {' -> '.join((*above, folder))}", mark, "break the cycle"
        )
    if len(above) >= limits.REFERENCES:
        message = f"kustomizations include each other more than {limits.REFERENCES} deep"
        raise LimitError(message, mark, "include the last one directly")
    collector.count_build(mark)
    config = read_kustomization(collector, folder, mark)
    return _Build(collector, config, (*above, folder), decrypted).run(list(given))


class _Build:
    def __init__(self, collector: Collector, config: Map, chain: tuple[str, ...], decrypted: bool) -> None:
        self.collector = collector
        self.config = config
        self.chain = chain
        self.decrypted = decrypted

    def run(self, resources: list[Resource]) -> list[Resource]:
        """Takes the kustomization's steps in kustomize's order."""
        for key in ("helmCharts", "helmChartInflationGenerator"):
            if self.config.get(key):
                raise InputError(
                    f"Flux does not run {key}", locate(self.config, key), "use the addon's `chart`"
                )
        for key in ("resources", "bases"):
            for entry, mark in self.entries(key):
                resources += self.load(entry, mark, [], decrypted=key == "resources")
        resources = self.generate(resources)
        for entry, mark in self.entries("components"):
            resources = self.load(entry, mark, resources, decrypted=True)
        for entry, mark in self.entries("patchesStrategicMerge", "patches"):
            resources = self.patch(resources, entry, mark)
        resources = [transform(resource, self.config) for resource in resources]
        for entry, mark in self.entries("patchesJson6902"):
            resources = self.patch(resources, entry, mark, legacy=True)
        for entry, mark in self.entries("replacements"):
            resources = self.replace(resources, entry, mark)
        for plugin, mark in self.plugins("transformers"):
            resources = self.transform(resources, plugin, mark)
        self.collect_other_files()
        return resources

    def entries(self, *keys: str) -> Iterator[tuple[Any, Mark | None]]:
        return ((entry, mark or self.config.mark) for entry, mark in entries(self.config, *keys))

    def load(
        self, entry: Any, mark: Mark | None, given: list[Resource], *, decrypted: bool
    ) -> list[Resource]:
        if _REMOTE.match(str(entry)):
            if redact(entry) != entry:
                raise InputError(
                    "this URL holds credentials, which would be committed", mark, "use a `source` addon"
                )
            hint = "copy it into the stack, or use a `source` addon"
            self.collector.warnings.warn(
                "Flux will fetch this at every build, unchecked and unguarded", mark, hint
            )
            self.collector.complete, self.collector.remote = False, True
            return given
        path = beside(mark, as_text(entry))
        try:
            if self.collector.exists(path):
                return given + self.collector.objects(path, mark)
            return build(
                self.collector, path, mark, given, self.chain, decrypted=self.decrypted and decrypted
            )
        except InputError as error:
            raise error.at(mark) from None

    def plugins(self, key: str) -> Iterator[tuple[Any, Mark | None]]:
        """Yields the configurations that a list names. Their paths start at the kustomization, as `mark`."""
        for entry, mark in self.entries(key):
            if "\n" in str(entry):
                yield from ((plugin, mark) for plugin in read_inline(str(entry), mark))
            else:
                yield from ((found.data, mark) for found in self.load(entry, mark, [], decrypted=False))

    def generate(self, resources: list[Resource]) -> list[Resource]:
        options = self.config.get("generatorOptions")
        for key, kind in (("configMapGenerator", "ConfigMap"), ("secretGenerator", "Secret")):
            for entry, mark in self.entries(key):
                made = generate(self.collector, kind, entry, options, mark, decrypted=self.decrypted)
                resources = absorb(resources, made, entry.get("behavior"))
        for plugin, mark in self.plugins("generators"):
            if (builtin := _builtin(plugin)) in ("ConfigMapGenerator", "SecretGenerator"):
                names = {key: dig(plugin, "metadata", key) for key in ("name", "namespace")}
                entry = {**names, **plugin}
                made = generate(
                    self.collector, builtin.removesuffix("Generator"), entry, None, mark, decrypted=False
                )
                resources = absorb(resources, made, plugin.get("behavior"))
            else:
                self.pass_over(plugin, mark)
        return resources

    def patch(
        self, resources: list[Resource], entry: Any, mark: Mark | None, *, legacy: bool = False
    ) -> list[Resource]:
        if not isinstance(entry, dict):
            entry = {"patch" if "\n" in str(entry) or str(entry).startswith("{") else "path": str(entry)}
        if entry.get("path"):
            documents = self.collector.documents(beside(mark, str(entry["path"])), mark)
        else:
            documents = read_inline(str(entry.get("patch") or entry.get("jsonOp") or ""), mark)
        target = entry.get("target")
        if any(patches_in_plaintext(document, target) for document in documents):
            self.collector.plaintext.append(("in this patch", mark))
        resources, matched = apply_patch(
            resources, documents, target, mark, entry.get("options"), legacy=legacy
        )
        if not target and not all(matched) and self.collector.complete:
            self.collector.warnings.warn("this patch seems to match nothing", mark, "kustomize fails on that")
        return resources

    def replace(self, resources: list[Resource], entry: Any, mark: Mark | None) -> list[Resource]:
        path = dig(entry, "path")
        for document in self.collector.documents(beside(mark, str(path)), mark) if path else [entry]:
            for replacement in document if isinstance(document, list) else [document]:
                self.collector.count_objects(1, mark)
                resources = apply_replacement(self.collector, resources, replacement, mark)
        return resources

    def transform(self, resources: list[Resource], plugin: Any, mark: Mark | None) -> list[Resource]:
        kind = _builtin(plugin)
        if kind in PLUGINS:
            return [transform_as_plugin(resource, plugin) for resource in resources]
        if kind in ("PatchTransformer", "PatchJson6902Transformer"):
            return self.patch(resources, plugin, mark, legacy=kind != "PatchTransformer")
        if kind == "PatchStrategicMergeTransformer":
            for entry in (*(path for path, _ in entries(plugin, "paths")), {"patch": plugin.get("patches")}):
                resources = self.patch(resources, entry, mark)
        elif kind == "ReplacementTransformer":
            for entry, _ in entries(plugin, "replacements"):
                resources = self.replace(resources, entry, mark)
        else:
            self.pass_over(plugin, mark)
        return resources

    def pass_over(self, plugin: Any, mark: Mark | None) -> None:
        self.collector.give_up(f"what this {dig(plugin, 'kind') or 'plugin'} does", mark)
        self.collect_files_of(plugin, mark)

    def collect_files_of(self, plugin: Any, mark: Mark | None) -> None:
        paths = [dig(plugin, "path"), dig(plugin, "targetFilePath")]
        listed = entries(plugin, "paths", "files", "envs", "replacements")
        for path in (*paths, *(dig(x, "path") if isinstance(x, dict) else x for x, _ in listed)):
            if path and "\n" not in str(path):
                self.collector.data_file(beside(mark, str(path).split("=", 1)[-1]), mark)

    def collect_other_files(self) -> None:
        for plugin, mark in self.plugins("validators"):
            self.collect_files_of(plugin, mark)
        openapi = dig(self.config, "openapi", "path"), locate(self.config, "openapi")
        for path, mark in (*self.entries("configurations", "crds"), openapi):
            if path:
                self.collector.data_file(beside(mark, str(path)), mark)


def _builtin(plugin: Any) -> str:
    """Returns the kind of one of kustomize's own plugins, and no text for any other."""
    return str(dig(plugin, "kind")) if dig(plugin, "apiVersion") == "builtin" else ""
