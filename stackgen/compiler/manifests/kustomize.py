"""Follow a kustomization: collect the files it names, and work out its objects."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from stackgen.base import limits
from stackgen.base.errors import InputError, LimitError, Mark, redact
from stackgen.base.tree import Map, as_text, dig, locate
from stackgen.compiler.manifests.collect import SUFFIXES, Collector
from stackgen.compiler.manifests.kinds import is_cluster_scoped
from stackgen.compiler.manifests.patching import apply_patch, selects, with_metadata
from stackgen.compiler.manifests.renaming import NEVER_PREFIXED, apply_replacement, apply_transformer
from stackgen.compiler.manifests.secrets import is_encrypted_file, patches_in_plaintext
from stackgen.compiler.manifests.sizes import check_data_size
from stackgen.model.files import beside
from stackgen.model.mirrors import with_images
from stackgen.model.plan import Object, Resource
from stackgen.yamlio.read import read_all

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
    collector: Collector, folder: str, mark: Mark | None, given: list[Resource], above: tuple[str, ...] = ()
) -> list[Resource]:
    """Returns the objects of the kustomization in `folder`, and collects the files that it needs.

    A component also changes the `given` objects.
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
    return _Build(collector, config, (*above, folder)).run(list(given))


class _Build:
    def __init__(self, collector: Collector, config: Map, chain: tuple[str, ...]) -> None:
        self.collector = collector
        self.config = config
        self.chain = chain

    def run(self, resources: list[Resource]) -> list[Resource]:
        for key in ("helmCharts", "helmChartInflationGenerator"):
            if self.config.get(key):
                raise InputError(
                    f"Flux does not run {key}", locate(self.config, key), "use the addon's `chart`"
                )
        for entry, mark in self.entries(self.config, "resources", "bases"):
            resources += self.load(entry, mark, [])
        resources = self.generate(resources, "configMapGenerator", "ConfigMap")
        resources = self.generate(resources, "secretGenerator", "Secret")
        for entry, mark in self.entries(self.config, "components"):
            resources = self.load(entry, mark, resources)
        resources = self.patch(resources, "patchesStrategicMerge", "patches")
        resources = self.patch(
            [transform(resource, self.config) for resource in resources], "patchesJson6902"
        )
        resources = self.replace(resources, self.config, None)
        plugins = [*self.plugins()]
        self.collect_other_files(plugins)
        for key, plugin, mark in plugins:
            if key == "transformers" and dig(plugin, "apiVersion") == "builtin":
                resources = self.run_transformer(resources, plugin, mark)
        return resources

    def entries(self, node: Any, *keys: str) -> Iterator[tuple[Any, Mark | None]]:
        for key in keys:
            items = dig(node, key) or []
            if not isinstance(items, list):
                raise InputError(f"{key} must be a list", locate(node, key), "write one '- item' per line")
            for index, item in enumerate(items):
                yield item, locate(node, key, index) or self.config.mark

    def load(self, entry: Any, mark: Mark | None, given: list[Resource]) -> list[Resource]:
        if _REMOTE.match(str(entry)):
            if redact(entry) != entry:
                raise InputError(
                    "this URL holds credentials, which would be committed", mark, "use a `source` addon"
                )
            hint = "copy it into the stack, or use a `source` addon"
            self.collector.warnings.warn(
                "Flux will fetch this at every build, unchecked and unguarded", mark, hint
            )
            self.collector.complete = False
            return given
        path = beside(mark, as_text(entry))
        try:
            if self.collector.exists(path):
                return given + self.collector.objects(path, mark)
            return build(self.collector, path, mark, given, self.chain)
        except InputError as error:
            raise error.at(mark) from None

    def generate(self, resources: list[Resource], key: str, kind: str) -> list[Resource]:
        made = list(resources)
        for entry, mark in self.entries(self.config, key):
            if not dig(entry, "name"):
                raise InputError("a generator needs a name", mark, "add 'name:'")
            paths = [(str(p).split("=", 1)[-1], m) for p, m in self.entries(entry, "files")]
            paths += [*self.entries(entry, "envs"), *([(entry["env"], mark)] if entry.get("env") else [])]
            contents = [self.collector.data_file(beside(m, str(path)), m) for path, m in paths]
            self.collector.count_objects(1, mark)
            check_data_size(f"{kind} {entry['name']}", self.generated_size(entry, contents), mark)
            if kind == "Secret" and (entry.get("literals") or not all(map(is_encrypted_file, contents))):
                self.collector.plaintext.append((f"'{entry['name']}'", mark))
            entries = self.generated_entries(entry, contents) if kind == "ConfigMap" else {}
            if entry.get("behavior") in ("merge", "replace"):
                same = {"kind": kind, "name": re.escape(as_text(entry["name"]))}
                made = [
                    replace(r, entries=r.entries | entries) if selects(same, r, mark) else r for r in made
                ]
            else:
                options = [dig(self.config, "generatorOptions"), entry.get("options")]
                labels = _joined(*(dig(option, "labels") for option in options))
                metadata = {
                    "name": as_text(entry["name"]),
                    "namespace": entry.get("namespace"),
                    "labels": labels,
                }
                hashed = not any(dig(option, "disableNameSuffixHash") for option in options)
                made.append(
                    Resource(
                        {"apiVersion": "v1", "kind": kind, "metadata": metadata},
                        mark,
                        generated=hashed,
                        entries=entries,
                    )
                )
        return made

    def generated_pairs(self, entry: Any, contents: list[bytes]) -> list[tuple[bytes, bytes]]:
        """Returns a generator's literals, and the lines of its env files, as keys and values.

        `contents` has the generator's `files`, then its env files.
        """
        lines = [as_text(literal).encode(errors="replace") for literal, _ in self.entries(entry, "literals")]
        envs = contents[len(entry.get("files") or ()) :]
        lines += [x for env in envs for x in env.splitlines() if not x.lstrip().startswith(b"#")]
        return [line.partition(b"=")[::2] for line in lines]

    def generated_entries(self, entry: Any, contents: list[bytes]) -> dict[str, str]:
        pairs = ((part.decode(errors="replace") for part in x) for x in self.generated_pairs(entry, contents))
        return {key.strip(): value.strip("'\"") for key, value in pairs}

    def generated_size(self, entry: Any, contents: list[bytes]) -> int:
        """Returns the size of a generator's values, in bytes; keys and encrypted values don't count."""
        values = contents[: len(entry.get("files") or ())]
        values += [value for _, value in self.generated_pairs(entry, contents)]
        return sum(len(value) for value in values if b"ENC[AES256_GCM," not in value)

    def patch(self, resources: list[Resource], *keys: str) -> list[Resource]:
        for entry, mark in self.entries(self.config, *keys):
            if not isinstance(entry, dict):
                entry = {"patch" if "\n" in str(entry) else "path": str(entry)}
            if entry.get("path"):
                documents = self.collector.documents(beside(mark, str(entry["path"])), mark)
            else:
                documents = read_inline(str(entry.get("patch") or ""), mark)
            if any(patches_in_plaintext(document, entry.get("target")) for document in documents):
                self.collector.plaintext.append(("in this patch", mark))
            resources, matched = apply_patch(
                resources, documents, entry.get("target"), mark, entry.get("options")
            )
            if not entry.get("target") and not all(matched) and self.collector.complete:
                self.collector.warnings.warn(
                    "this patch seems to match nothing", mark, "kustomize fails on that"
                )
        return resources

    def replace(self, resources: list[Resource], holder: Any, start: Mark | None) -> list[Resource]:
        """Applies the `replacements` of a kustomization, or of a transformer that it names at `start`."""
        for entry, mark in self.entries(holder, "replacements"):
            found = [entry]
            if path := dig(entry, "path"):
                found = self.collector.documents(beside(start or mark, str(path)), mark)
            for replacement in (x for each in found for x in (each if isinstance(each, list) else [each])):
                resources = apply_replacement(resources, replacement, mark)
        return resources

    def run_transformer(self, resources: list[Resource], plugin: Object, mark: Mark | None) -> list[Resource]:
        if plugin.get("kind") == "ReplacementTransformer":
            return self.replace(resources, plugin, mark)
        if not str(plugin.get("kind")).startswith("Patch"):
            return [apply_transformer(resource, {"kind": "", **plugin}) for resource in resources]
        texts = [plugin.get(key) for key in ("patch", "patches", "jsonOp", "path")]
        for text in map(str, filter(None, [*texts, *(path for path, _ in self.entries(plugin, "paths"))])):
            is_path = not re.search(r"[\n{\[]", text)
            found = self.collector.documents(beside(mark, text), mark) if is_path else read_inline(text, mark)
            resources, _ = apply_patch(resources, found, plugin.get("target"), mark, plugin.get("options"))
        return resources

    def plugins(self) -> Iterator[tuple[str, Any, Mark | None]]:
        """Yields the settings of each plugin, with the key that lists it and its place there."""
        for key in ("generators", "transformers", "validators"):
            for entry, mark in self.entries(self.config, key):
                inline = "\n" in str(entry)
                found = read_inline(entry, mark) if inline else [r.data for r in self.load(entry, mark, [])]
                yield from ((key, plugin, mark) for plugin in found)

    def collect_other_files(self, plugins: list[tuple[str, Any, Mark | None]]) -> None:
        named = [*self.entries(self.config, "configurations", "crds")]
        named.append((dig(self.config, "openapi", "path"), locate(self.config, "openapi")))
        for _, plugin, mark in plugins:
            paths = [dig(plugin, "path"), dig(plugin, "targetFilePath")]
            for key in ("paths", "files", "envs", "replacements"):
                paths += [dig(p, "path") if isinstance(p, dict) else p for p, _ in self.entries(plugin, key)]
            named += [(str(p).split("=", 1)[-1], mark) for p in paths if p and "\n" not in str(p)]
            if dig(plugin, "kind") == "SecretGenerator":
                self.collector.plaintext.append(("from this generator", mark))
        for path, mark in named:
            if path:
                self.collector.data_file(beside(mark, str(path)), mark)


def transform(resource: Resource, config: Object) -> Resource:
    """Applies those fields of a kustomization that change an object's metadata and images."""
    data = resource.data
    name, fields = data["metadata"]["name"], dict[str, Any]()
    if namespace := config.get("namespace"):
        if data["kind"] == "Namespace":
            name = as_text(namespace)
        elif not is_cluster_scoped(data):
            fields["namespace"] = as_text(namespace)
    if data["kind"] not in NEVER_PREFIXED:
        name = f"{config.get('namePrefix') or ''}{name}{config.get('nameSuffix') or ''}"
    listed = config.get("labels")
    labels = [
        config.get("commonLabels"),
        *(dig(entry, "pairs") for entry in (listed if isinstance(listed, list) else ())),
    ]
    for key, added in (("labels", labels), ("annotations", [config.get("commonAnnotations")])):
        fields[key] = _joined(data["metadata"].get(key), *added)
    listed = config.get("images")
    renames = {
        dig(e, "name"): e["newName"]
        for e in (listed if isinstance(listed, list) else ())
        if dig(e, "newName")
    }
    if renames:
        resource = replace(resource, data=with_images(data, renames))
    return with_metadata(resource, name=name, **fields)


def _joined(*parts: Any) -> Object:
    return {key: value for part in parts if isinstance(part, dict) for key, value in part.items()}


def read_inline(text: str, mark: Mark | None) -> list[Any]:
    """Parses YAML that is held in a string, with positions that start below `mark`."""
    start = mark or Mark("")
    return read_all("\n" * start.line + text, start.file)
