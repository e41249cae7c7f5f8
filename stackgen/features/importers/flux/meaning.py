"""Flux's own defaults, by which two specs can differ and still mean the same."""

from __future__ import annotations

from typing import Any

from stackgen.base.durations import parse_duration
from stackgen.base.tree import ABSENT, Step, dig
from stackgen.model.flux_names import release_name
from stackgen.model.plan import Object

_CONSTANT: dict[str, dict[tuple[Step, ...], Any]] = {
    "Kustomization": {("wait",): False, ("force",): False, ("suspend",): False, ("postBuild",): {}},
    "HelmRelease": {
        ("timeout",): "5m",
        ("suspend",): False,
        ("chart", "spec", "version"): "*",
        ("chart", "spec", "reconcileStrategy"): "ChartVersion",
        ("install", "crds"): "Create",
        ("values",): {},
        ("valuesFrom",): [],
        ("install",): {},
        ("upgrade",): {},
    },
    "HelmRepository": {("type",): "default", ("provider",): "generic"},
    "OCIRepository": {("provider",): "generic"},
}
_DURATIONS = ("interval", "retryInterval", "timeout")


def default_of(data: Object, path: tuple[Step, ...]) -> Any:
    """Returns what Flux takes for a field that the spec leaves out, or ABSENT if that is not known."""
    kind = data["kind"]
    if kind == "HelmRelease":
        if path == ("releaseName",):
            return release_name({**data, "spec": {**data["spec"], "releaseName": None}})
        if path in (("chartRef", "namespace"), ("chart", "spec", "sourceRef", "namespace")):
            return data["metadata"].get("namespace")
    if kind == "Kustomization" and path == ("retryInterval",):
        return dig(data, "spec", "interval")
    return _CONSTANT.get(kind, {}).get(path, ABSENT)


def means_the_same(data: Object, path: tuple[Step, ...], one: Any, other: Any) -> bool:
    """Tells whether two values of a field of the object's spec mean the same to Flux.

    Either may be ABSENT. A duration may be spelt in other units.
    """
    one, other = (default_of(data, path) if value is ABSENT else value for value in (one, other))
    if data["kind"] == "GitRepository" and path == ("interval",) and dig(data, "spec", "ref", "commit"):
        return True  # a commit never changes
    if len(path) == 1 and path[0] in _DURATIONS and isinstance(one, str) and isinstance(other, str):
        return (parse_duration(one) or one) == (parse_duration(other) or other)
    return bool(one == other) and isinstance(one, bool) == isinstance(other, bool)
