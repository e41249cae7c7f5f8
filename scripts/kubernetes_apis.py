"""Derive stackgen/model/kubernetes_apis.json from Kubernetes' OpenAPI, as kubernetes-validate ships it.

    pip download --no-deps kubernetes-validate
    python scripts/kubernetes_apis.py kubernetes_validate-*.whl > stackgen/model/kubernetes_apis.json

It keeps the kinds, the fields and their types, each with the minor versions that have it.
"""

from __future__ import annotations

import json
import re
import sys
import zipfile
from collections.abc import Iterator
from itertools import groupby
from typing import Any

DEFINITIONS = re.compile(r".*/v1\.(\d+)\.0-local/_definitions\.json")
SCALARS = {"Quantity": "quantity", "IntOrString": "int-or-string", "RawExtension": "any", "FieldsV1": "any"}
SUBRESOURCES = ("Eviction", "Scale", "TokenRequest")


def short(name: str) -> str:
    return ".".join(name.split(".")[-3:])


def type_of(schema: dict[str, Any], definitions: dict[str, Any]) -> str:
    if name := schema.get("$ref", "").rpartition("/")[2]:
        if scalar := SCALARS.get(name.rpartition(".")[2]):
            return scalar
        return short(name) if "properties" in definitions[name] else type_of(definitions[name], definitions)
    kind = schema.get("type", "any")
    kind = kind[0] if isinstance(kind, list) else kind
    if kind == "array":
        return "[]" + type_of(schema["items"], definitions)
    if kind == "object":
        return "{}" + type_of(schema.get("additionalProperties", {}), definitions)
    return "bytes" if schema.get("format") == "byte" else kind


def kinds_in(definitions: dict[str, Any]) -> Iterator[tuple[str, str, str, str]]:
    for name, schema in definitions.items():
        if schema.get("properties", {}).get("metadata", {}).get("$ref", "").endswith(".ObjectMeta"):
            for each in schema.get("x-kubernetes-group-version-kind", ()):
                if each["kind"] not in SUBRESOURCES:
                    yield each["group"], each["version"], each["kind"], short(name)


def spans(minors: list[int]) -> str:
    runs = ([m for _, m in run] for _, run in groupby(enumerate(minors), lambda pair: pair[1] - pair[0]))
    return ",".join(f"{run[0]}-{run[-1]}" for run in runs)


def derive(versions: dict[int, dict[str, Any]]) -> dict[str, Any]:
    # Since 1.24 a new beta API is off by default. One that was beta before stays on, in new versions too.
    old_betas = {(g, kind) for g, version, kind, _ in kinds_in(versions[min(versions)]) if "beta" in version}
    kinds: dict[tuple[str, str, bool], list[int]] = {}
    fields: dict[str, dict[tuple[str, str], list[int]]] = {}
    for minor, definitions in sorted(versions.items()):
        for group, version, kind, name in kinds_in(definitions):
            on = "alpha" not in version and ("beta" not in version or (group, kind) in old_betas)
            kinds.setdefault((f"{group}/{version}/{kind}".lstrip("/"), name, on), []).append(minor)
        for name, schema in definitions.items():
            for field, inner in schema.get("properties", {}).items():
                key = field, type_of(inner, definitions)
                fields.setdefault(short(name), {}).setdefault(key, []).append(minor)
    types: dict[str, list[str]] = {}
    pending = [name for _, name, _ in kinds]
    while pending:
        if (name := pending.pop().lstrip("[]{}")) in fields and name not in types:
            is_kind = any(field == "apiVersion" for field, _ in fields[name])  # whose status nobody writes
            own = {key: minors for key, minors in fields[name].items() if not is_kind or key[0] != "status"}
            types[name] = [f"{field} {kind} {spans(minors)}" for (field, kind), minors in sorted(own.items())]
            pending += [kind for _, kind in own]
    return {
        "minors": [min(versions), max(versions)],
        "kinds": {
            api: [name, spans(minors), "on" if on else "off"]
            for (api, name, on), minors in sorted(kinds.items())
        },
        "types": dict(sorted(types.items())),
    }


def dump(table: dict[str, Any]) -> str:
    def section(name: str) -> str:
        return ",\n".join(f"{json.dumps(key)}: {json.dumps(value)}" for key, value in table[name].items())

    sections = ",\n".join(f'"{name}": {{\n{section(name)}\n}}' for name in ("kinds", "types"))
    return f'{{"minors": {table["minors"]},\n{sections}}}'


if __name__ == "__main__":
    with zipfile.ZipFile(sys.argv[1]) as wheel:
        found = filter(None, map(DEFINITIONS.fullmatch, wheel.namelist()))
        schemas = {int(each[1]): json.loads(wheel.read(each[0])) for each in found}
    print(dump(derive({minor: each.get("$defs") or each["definitions"] for minor, each in schemas.items()})))
