"""The kustomization.yaml that Flux writes before it builds a folder."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator, Mapping
from typing import Any

from stackgen.base.errors import InputError, redact
from stackgen.base.tree import as_text, dig
from stackgen.compiler.manifests.kustomize import NAMES
from stackgen.deep.content.chart import read_map
from stackgen.deep.content.contents import maps, texts
from stackgen.model.plan import Object

FIELDS = ("targetNamespace", "namePrefix", "nameSuffix", "patches", "images", "components")
"""The fields of a Flux Kustomization that kustomize applies."""

_VERSIONS = ("newTag", "digest")
_REMOTE = re.compile(r"\w+://|git@|git::|(?:github|gitlab)\.com/|bitbucket\.org/")
_LISTS = (
    *("resources", "bases", "components", "crds", "configurations"),
    *("generators", "transformers", "validators", "patchesStrategicMerge"),
)
_NOT_IN_ARTIFACTS = re.compile(
    r"(?:^|/)(?:\.github/|\.circleci/|(?:\.travis|\.gitlab-ci|appveyor|\.drone|codeship-services"
    r"|codeship-steps|\.goreleaser)\.yml$|(?:cloudbuild|\.sops|\.flux)\.yaml$)"
)


class RemoteBaseError(Exception):
    """A base that kustomize would download. It has no pin, so it can be neither trusted nor cached."""


def as_flux_writes(files: Mapping[str, bytes], folder: str, spec: Object) -> tuple[str, Object]:
    """Returns the path and content of a folder's kustomization, with a Flux Kustomization's fields in it."""
    path = _find(files, folder)
    config = dict(read_map(files[path])) if path else {"resources": _scan(files, folder)}
    config = {"apiVersion": "kustomize.config.k8s.io/v1beta1", "kind": "Kustomization", **config}
    for key, field in (("namespace", "targetNamespace"), ("namePrefix",) * 2, ("nameSuffix",) * 2):
        if spec.get(field):
            config[key] = spec[field]
    components = texts(spec.get("components"))
    if spec.get("ignoreMissingComponents"):
        components = [each for each in components if _find(files, _join(folder, each))]
    images = {str(each.get("name")): each for each in maps(config.get("images")) + maps(spec.get("images"))}
    lists: Object = {
        "patches": maps(config.get("patches")) + maps(spec.get("patches")),
        "components": texts(config.get("components")) + components,
        "images": list(images.values()) if spec.get("images") else None,
    }
    config |= {key: value for key, value in lists.items() if value}
    _confine(files, folder, config, {folder})
    return path or _join(folder, NAMES[0]), config


def own_tags(files: Mapping[str, bytes], folder: str) -> dict[str, Object]:
    """Returns, by image, the `newTag` and `digest` that a folder's kustomization sets."""
    return {
        name: tags
        for name, image in sorted(_own_images(files, folder).items())
        if (tags := {key: as_text(image[key]) for key in _VERSIONS if image.get(key)})
    }


def with_merged_images(files: Mapping[str, bytes], folder: str, spec: Object) -> Object:
    """Returns a Flux Kustomization's `spec` in which `images` take what they leave out from the folder's."""
    own, merged = _own_images(files, folder), []
    for image in maps(spec.get("images")):
        replaced = _VERSIONS if any(map(image.get, _VERSIONS)) else ()
        kept = {
            key: value for key, value in own.get(str(image.get("name")), {}).items() if key not in replaced
        }
        merged.append({**kept, **image})
    return {**spec, "images": merged}


def _own_images(files: Mapping[str, bytes], folder: str) -> dict[str, Object]:
    images = maps(read_map(files[path]).get("images")) if (path := _find(files, folder)) else []
    return {str(image.get("name")): image for image in images}


def _join(folder: str, path: str) -> str:
    return posixpath.normpath(posixpath.join(folder, path))


def _find(files: Mapping[str, bytes], folder: str) -> str | None:
    return next((path for name in NAMES if (path := _join(folder, name)) in files), None)


def _scan(files: Mapping[str, bytes], folder: str) -> list[str]:
    """Returns the `resources` that Flux finds in a folder without a kustomization.

    That is every YAML file below, except that a folder with a kustomization stands for its files.
    """
    prefix = "" if folder == "." else f"{folder}/"
    paths = sorted(path[len(prefix) :] for path in files if path.startswith(prefix))
    if not paths:
        raise InputError(f"the source has no folder {folder}", hint="check `path` at this version")
    found = []
    for path in paths:
        steps = path.split("/")
        parents = ("/".join(steps[:end]) for end in range(1, len(steps)))
        if base := next((each for each in parents if _find(files, prefix + each)), None):
            found.append(f"./{base}")
        elif path.endswith((".yaml", ".yml")) and not _NOT_IN_ARTIFACTS.search(prefix + path):
            found.append(f"./{path}")
    return list(dict.fromkeys(found))


def _confine(files: Mapping[str, bytes], folder: str, config: Object, seen: set[str]) -> None:
    """Raises if a kustomization, or one that it includes, names something outside its source.

    Flux lets a kustomization read anything in its source, and nothing else.
    """
    for entry in named_in(config):
        path = _join(folder, entry)
        if _REMOTE.match(entry) and path not in files:
            raise RemoteBaseError(redact(entry))
        if path.startswith(("/", "../")) or path == "..":
            raise InputError(f"a kustomization names {entry}, outside its source", hint="Flux refuses that")
        if path not in seen:
            seen.add(path)
            if inner := _find(files, path):
                _confine(files, path, read_map(files[inner]), seen)


def named_in(config: Object) -> Iterator[str]:
    """Returns the paths and URLs that a kustomization names."""
    named: list[Any] = [entry for key in _LISTS for entry in texts(config.get(key))]
    named.append(dig(config, "openapi", "path"))
    for key in ("patches", "patchesJson6902", "replacements"):
        named += [entry.get("path") for entry in maps(config.get(key))]
    for generator in maps(config.get("configMapGenerator")) + maps(config.get("secretGenerator")):
        named += [each.split("=", 1)[-1] for each in texts(generator.get("files"))]
        named += [*texts(generator.get("envs")), generator.get("env")]
    return (entry for entry in named if isinstance(entry, str) and entry and "\n" not in entry)
