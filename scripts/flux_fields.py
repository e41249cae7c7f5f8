"""Derive stackgen/compiler/flux/fields.json from Flux's CRDs.

    python scripts/flux_fields.py 2.7=DIR 2.8=DIR 2.9=DIR > stackgen/compiler/flux/fields.json

Each DIR holds the CRDs of that Flux release, as in its `install.yaml`.
"""

from __future__ import annotations

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from stackgen.compiler.flux.kinds import API_VERSIONS
from stackgen.yamlio.read import read_all

FACTS = ("type", "pattern", "minLength", "maxLength", "minimum", "maximum", "required")


def fields(schema: dict[str, Any], path: str) -> Iterator[tuple[str, dict[str, Any]]]:
    facts = {key: schema[key] for key in (*FACTS, "enum") if key in schema}
    if "required" in facts:
        facts["required"] = [key for key in facts["required"] if "default" not in schema["properties"][key]]
    if schema.get("x-kubernetes-preserve-unknown-fields"):
        facts = {"type": "any"}
    yield path, facts
    for key, inner in schema.get("properties", {}).items():
        yield from fields(inner, f"{path}.{key}")
    if "items" in schema:
        yield from fields(schema["items"], f"{path}[]")
    if isinstance(schema.get("additionalProperties"), dict):
        yield from fields(schema["additionalProperties"], f"{path}.*")


def specs(folder: Path) -> Iterator[tuple[str, dict[str, Any]]]:
    for file in sorted(folder.glob("*.yaml")):
        for crd in read_all(file.read_text(), file.name):
            if crd["kind"] == "CustomResourceDefinition":
                kind = crd["spec"]["names"]["kind"]
                for version in crd["spec"]["versions"]:
                    if API_VERSIONS.get(kind) == f"{crd['spec']['group']}/{version['name']}":
                        yield kind, version["schema"]["openAPIV3Schema"]["properties"]["spec"]


def table(releases: dict[str, Path]) -> dict[str, dict[str, dict[str, Any]]]:
    """By path, the facts from each release in which they changed."""
    history: dict[str, dict[str, dict[str, Any]]] = {}
    for release, folder in releases.items():
        for kind, spec in specs(folder):
            for path, facts in fields(spec, f"{kind}.spec"):
                known = history.setdefault(path, {})
                if not known or [*known.values()][-1] != facts:
                    known[release] = facts
    return history


if __name__ == "__main__":
    found = table({name: Path(folder) for name, folder in (arg.split("=", 1) for arg in sys.argv[1:])})
    print("{\n" + ",\n".join(f"{json.dumps(p)}: {json.dumps(found[p])}" for p in sorted(found)) + "\n}")
