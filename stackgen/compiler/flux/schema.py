"""Check Flux objects against a cluster's Flux version, before its API server does.

`fields.json` is derived from the CRDs by `scripts/flux_fields.py`.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from importlib import resources
from typing import Any

from stackgen.base import limits
from stackgen.base.errors import InputError, Mark, Problems, suggest
from stackgen.base.tree import Step, as_text, dig, dotted, kind_of, locate
from stackgen.model.flux_versions import FluxVersion
from stackgen.model.inputs.addon import holds_credentials
from stackgen.model.inputs.fields import check_namespace, to_flag
from stackgen.model.plan import Object

_TYPES: dict[str, tuple[type, str]] = {
    "array": (list, "a list"),
    "boolean": (bool, "true or false"),
    "integer": (int, "a whole number"),
    "object": (dict, "a map"),
    "string": (str, "text"),
}


@dataclass
class _Field:
    facts: dict[str, Any] | None = None  # None if this version lacks the field
    later: dict[str, dict[str, Any]] = field(default_factory=dict)
    children: dict[str, _Field] = field(default_factory=dict)


@cache
def _kinds(version: FluxVersion) -> dict[str, _Field]:
    top = _Field()
    for path, history in json.loads(
        resources.files(__package__).joinpath("fields.json").read_bytes()
    ).items():
        node = top
        for step in path.replace("[]", ".[]").split("."):
            node = node.children.setdefault(step, _Field())
        for release, facts in history.items():
            if tuple(map(int, release.split("."))) <= version.minor:
                node.facts = facts
            else:
                node.later[release] = facts
    return {kind: node.children["spec"] for kind, node in top.children.items()}


def has_field(kind: str, key: str, version: FluxVersion) -> bool:
    return key in _kinds(version)[kind].children


def conform(built: Object, version: FluxVersion, mark: Mark) -> Object:
    """Check an object, and return it with `on` as a boolean and `1.10` as text where a field wants that."""
    kind, metadata = built["kind"], built["metadata"]
    checker = _Checker(built, version, mark)
    spec = checker.check(built["spec"], _kinds(version)[kind], ("spec",))
    if not checker.problems:
        for path, message in _broken_rules(kind, spec):
            checker.fail(("spec", *path), message, "the API server would refuse the object")
    if kind in ("Kustomization", "HelmRelease") and len(metadata["name"]) > 63:
        hint = "Flux puts it in labels; shorten the name of the addon or spoke, or set one under `flux`"
        checker.fail(("metadata", "name"), f"'{metadata['name']}' is longer than 63 characters", hint)
    try:
        check_namespace(metadata["namespace"])
    except InputError as error:
        checker.problems.error(str(error), mark, "set `namespace` on the addon")
    checker.problems.raise_errors()
    return {**built, "spec": spec}


class _Checker:
    def __init__(self, built: Object, version: FluxVersion, mark: Mark) -> None:
        self.built = built
        self.version = version
        self.mark = mark
        self.problems = Problems()

    def fail(self, path: tuple[Step, ...], message: str, hint: str, *, key: bool = False) -> None:
        mark = locate(self.built, *path, key=key) or self.mark
        self.problems.error(f"{self.built['kind']} {dotted(path)}: {message}", mark, hint)

    def too_new(self, path: tuple[Step, ...], what: str, release: str) -> None:
        message = f"{what} needs Flux {release}, and the cluster has {self.version}"
        self.fail(path, message, "remove it, or upgrade Flux and raise flux.version", key=True)

    def check(self, value: Any, node: _Field, path: tuple[Step, ...]) -> Any:
        facts = node.facts or {}
        wanted = facts["type"]
        if wanted == "any":
            return value
        if wanted == "string" and isinstance(value, int | float):
            value = as_text(value)
        elif wanted == "boolean":
            value = to_flag(value)
        if path[1:] in (("url",), ("endpoint",)) and holds_credentials(str(value)):
            self.fail(path, "this holds credentials, which would be committed", "name a Secret in secretRef")
            return value
        kind, name = _TYPES[wanted]
        if not isinstance(value, kind) or (kind is int and isinstance(value, bool)):
            hint = "write !unset to drop a field" if value is None else f"give it {name}"
            self.fail(path, f"must be {name}, not {kind_of(value)}", hint)
        elif isinstance(value, dict):
            return self.fields(value, node, path)
        elif isinstance(value, list):
            return [self.check(item, node.children["[]"], (*path, i)) for i, item in enumerate(value)]
        elif len(facts) > 1:
            self.scalar(value, facts, node, path)
        return value

    def fields(self, value: Object, node: _Field, path: tuple[Step, ...]) -> Object:
        result = {}
        for key, item in value.items():
            child = node.children.get("*") or node.children.get(key)
            if not child and self.version.is_unknown:
                result[key] = item
            elif not child:
                self.fail((*path, key), "no such field", suggest(key, node.children), key=True)
            elif not child.facts:
                self.too_new((*path, key), "this field", next(iter(child.later)))
            else:
                result[key] = self.check(item, child, (*path, key))
        for key in (node.facts or {}).get("required", ()):
            if key not in value:
                self.fail(path, f"'{key}' is missing", f"add '{key}:'")
        return result

    def scalar(self, value: Any, facts: dict[str, Any], node: _Field, path: tuple[Step, ...]) -> None:
        if value not in facts.get("enum", (value,)):
            if release := next(
                (r for r, later in node.later.items() if value in later.get("enum", ())), None
            ):
                self.too_new(path, f"'{value}'", release)
            elif not self.version.is_unknown:
                self.fail(path, f"'{value}' is not allowed", suggest(value, facts["enum"]))
        elif isinstance(value, int):
            if not facts.get("minimum", value) <= value <= facts.get("maximum", value):
                self.fail(path, f"{value} is out of range", "see Flux's API reference")
        elif not facts.get("minLength", 0) <= len(value) <= facts.get("maxLength", len(value)):
            limit = f"{facts.get('minLength', 0)} to {facts['maxLength']}" if "maxLength" in facts else "some"
            self.fail(path, f"'{value}' has {len(value)} characters", f"use {limit} characters")
        elif facts.get("pattern") and len(value) > limits.PHRASE_LENGTH:  # matching it would take gigabytes
            self.fail(path, f"this is longer than {limits.PHRASE_LENGTH:,} characters", "shorten it")
        elif (pattern := facts.get("pattern")) and not re.search(pattern.replace("$", r"\Z"), value):
            units = re.search(r"\((ms[|smh]*)\)", pattern)
            hint = (
                f"write a duration like 90s, in {units[1].replace('|', ', ')}"
                if units
                else f"it must match {pattern}"
            )
            self.fail(path, f"'{value}' is not valid", hint)


def _broken_rules(kind: str, spec: Object) -> Iterator[tuple[tuple[str, ...], str]]:
    """Check what the CRDs' CEL rules check."""
    if "kubeConfig" in spec and ("secretRef" in spec["kubeConfig"]) == ("configMapRef" in spec["kubeConfig"]):
        yield ("kubeConfig",), "needs exactly one of secretRef and configMapRef"
    if kind == "HelmRelease":
        if ("chart" in spec) == ("chartRef" in spec):
            yield (), "needs exactly one of chart and chartRef"
        for action in ("install", "upgrade"):
            strategy = dig(spec, action, "strategy") or {}
            if "retryInterval" in strategy and strategy["name"] != "RetryOnFailure":
                yield (action, "strategy", "retryInterval"), "only goes with RetryOnFailure"
    provider, account = spec.get("provider", "generic"), "serviceAccountName" in spec
    if kind == "GitRepository" and account and provider not in ("aws", "azure"):
        yield ("serviceAccountName",), "only goes with the aws and azure providers"
    if kind == "Bucket":
        if account and (provider == "generic" or "secretRef" in spec):
            yield ("serviceAccountName",), "needs a cloud provider, and no secretRef"
        if sts := spec.get("sts"):
            if sts["provider"] != {"aws": "aws", "generic": "ldap"}.get(provider):
                yield ("sts", "provider"), "must be aws on an aws bucket, and ldap on a generic one"
            elif provider == "aws" and ("secretRef" in sts or "certSecretRef" in sts):
                yield ("sts",), "takes no Secret with the aws provider"
