"""The labels and annotations that Flux and Helm put on what they apply."""

from __future__ import annotations

from typing import Any

from stackgen.base.tree import dig
from stackgen.deep.content.contents import Item
from stackgen.model.flux_names import namespace_for, release_name
from stackgen.model.plan import Object, identify


def with_metadata(data: Object, common: Any) -> Object:
    """Returns the object with the `labels` and `annotations` of `common` over its own."""
    added = {
        part: {**(own if isinstance(own := data["metadata"].get(part), dict) else {}), **given}
        for part in ("labels", "annotations")
        if isinstance(given := dig(common, part), dict) and given
    }
    return {**data, "metadata": {**data["metadata"], **added}} if added else data


def as_applied(item: Item, namespace: str, applier: Object) -> Object:
    """Returns an object in its namespace, marked as that of its HelmRelease or Kustomization."""
    group, _, home, name = identify(applier)
    labels, annotations = {f"{group}/name": name, f"{group}/namespace": home}, {}
    if not item.by_helm:
        annotations = dig(applier, "spec", "commonMetadata", "annotations")
    elif item.via == "chart" and not item.is_hook:
        labels["app.kubernetes.io/managed-by"] = "Helm"
        annotations = {
            "meta.helm.sh/release-name": release_name(applier),
            "meta.helm.sh/release-namespace": namespace_for(applier, "targetNamespace"),
        }
    data = with_metadata(item.data, {"labels": labels, "annotations": annotations})
    metadata = {key: value for key, value in data["metadata"].items() if key != "namespace"}
    return {**data, "metadata": metadata | ({"namespace": namespace} if namespace else {})}
