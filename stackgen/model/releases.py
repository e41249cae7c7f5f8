"""The names that Flux derives from a HelmRelease."""

from __future__ import annotations

import hashlib
import posixpath
from collections.abc import Iterable

from stackgen.model.plan import Object
from stackgen.model.tree import dig


def is_release(data: Object) -> bool:
    return data["kind"] == "HelmRelease" and str(data["apiVersion"]).startswith("helm.toolkit.fluxcd.io/")


def is_kustomization(data: Object) -> bool:
    return data["kind"] == "Kustomization" and str(data["apiVersion"]).startswith(
        "kustomize.toolkit.fluxcd.io/"
    )


def release_name(release: Object) -> str:
    name, target = release["metadata"]["name"], dig(release, "spec", "targetNamespace")
    name = str(dig(release, "spec", "releaseName") or (f"{target}-{name}" if target else name))
    return name if len(name) <= 53 else f"{name[:40]}-{hashlib.sha256(name.encode()).hexdigest()[:12]}"


def namespace_for(release: Object, field: str) -> str:
    """`targetNamespace` or `storageNamespace`, both of which default to the object's own."""
    return str(dig(release, "spec", field) or release["metadata"].get("namespace") or "")


def chart_name(release: Object, neighbours: Iterable[Object]) -> str:
    """As near as it can be told offline: a chart is named like its folder or its OCI repository."""
    if chart := dig(release, "spec", "chart", "spec", "chart"):
        return posixpath.basename(posixpath.normpath(str(chart)))
    kind, name = (dig(release, "spec", "chartRef", key) for key in ("kind", "name"))
    for source in neighbours:
        if source["kind"] == kind and source["metadata"]["name"] == name:
            found = dig(source, "spec", "url") or dig(source, "spec", "chart")
            return posixpath.basename(str(found).rstrip("/"))
    return f"{kind}/{name}"
