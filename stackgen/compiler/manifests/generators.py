"""The ConfigMaps and Secrets that a kustomization generates."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import Any

from stackgen.base.errors import InputError, Mark
from stackgen.base.tree import as_text, dig
from stackgen.compiler.manifests.collect import Collector
from stackgen.compiler.manifests.entries import entries, joined
from stackgen.compiler.manifests.patching import is_named, with_metadata
from stackgen.compiler.manifests.secrets import is_encrypted_file
from stackgen.compiler.manifests.sizes import check_data_size
from stackgen.model.files import beside
from stackgen.model.plan import Object, Resource

_SOPS_MAC = re.compile(rb"""mac["']?\s*[:=]\s*["']?ENC\[""")


def generate(
    collector: Collector, kind: str, entry: Any, options: Any, mark: Mark | None, *, decrypted: bool
) -> Resource:
    """Returns the object of one generator, and collects its files. `options` are the kustomization's.

    `decrypted` says that Flux finds this generator, and so decrypts a Secret's `envs` before the build.
    """
    if not dig(entry, "name"):
        raise InputError("a generator needs a name", mark, "add 'name:'")
    files = [beside(mark, str(path).split("=", 1)[-1]) for path, _ in entries(entry, "files")]
    listed = [beside(mark, str(path)) for path, _ in entries(entry, "envs")]
    envs = [*listed, *([beside(mark, str(entry["env"]))] if entry.get("env") else [])]
    contents = {path: collector.data_file(path, mark, exact=path in files) for path in (*files, *envs)}
    literals = [as_text(literal) for literal, _ in entries(entry, "literals")]
    collector.count_objects(1, mark)
    lines = [line.lstrip() for path in envs for line in contents[path].decode(errors="replace").splitlines()]
    values = dict(line.partition("=")[::2] for line in lines if line and not line.startswith("#"))
    values |= {key: _unquoted(value) for key, _, value in (each.partition("=") for each in literals)}
    data = [
        *(contents[path] for path in files),
        *(value.encode(errors="replace") for value in values.values()),
    ]
    check_data_size(f"{kind} {entry['name']}", sum(len(x) for x in data if b"ENC[AES256_GCM," not in x), mark)
    if kind == "Secret" and (literals or not all(map(is_encrypted_file, contents.values()))):
        collector.plaintext.append((f"'{entry['name']}'", mark))
    # A whole file is still decrypted after the build, as a value of its Secret.
    readable = [*files, *(listed if decrypted else ())] if kind == "Secret" else []
    collector.undecrypted += [
        (path, mark)
        for path, content in contents.items()
        if path not in readable and _SOPS_MAC.search(content)
    ]
    both = [options, entry.get("options")]
    metadata = {"name": as_text(entry["name"]), "namespace": entry.get("namespace")}
    metadata |= {key: joined(*(dig(each, key) for each in both)) for key in ("labels", "annotations")}
    made: Object = {"apiVersion": "v1", "kind": kind, "metadata": metadata}
    hashed = not any(dig(each, "disableNameSuffixHash") for each in both)
    return Resource({**made, "data": values} if kind == "ConfigMap" else made, mark, generated=hashed)


def _unquoted(text: str) -> str:
    return text[1:-1] if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"" else text


def absorb(resources: list[Resource], new: Resource, behavior: Any) -> list[Resource]:
    """Adds a generated object, or with the `behavior` merge or replace, changes the one that it names."""
    if behavior not in ("merge", "replace"):
        return [*resources, new]

    def absorbed(old: Resource) -> Resource:
        data = joined(old.data.get("data") if behavior == "merge" else None, new.data.get("data"))
        maps = {
            key: joined(old.data["metadata"].get(key), new.data["metadata"][key])
            for key in ("labels", "annotations")
        }
        changed = {**old.data, "data": data} if "data" in new.data else old.data
        return with_metadata(replace(old, data=changed, generated=old.generated and new.generated), **maps)

    return [absorbed(old) if is_named(new.data, old) else old for old in resources]
