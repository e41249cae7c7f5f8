"""What kustomize's built-in transformers do to objects' names, namespaces, labels and images."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from stackgen.base.tree import as_text, derive, dig
from stackgen.compiler.manifests.entries import entries, joined
from stackgen.compiler.manifests.kinds import group_of, is_binding, kustomize_knows_cluster_scoped
from stackgen.compiler.manifests.patching import remembered, with_metadata
from stackgen.model.mirrors import with_images
from stackgen.model.plan import Object, Resource

_NEVER_PREFIXED = ("Namespace", "CustomResourceDefinition", "APIService")
_MAPS = {"LabelTransformer": "labels", "AnnotationsTransformer": "annotations"}
_AFFIXES = ("PrefixTransformer", "SuffixTransformer", "PrefixSuffixTransformer")
PLUGINS = ("NamespaceTransformer", "ImageTagTransformer", "ReplicaCountTransformer", *_AFFIXES, *_MAPS)
"""The kinds that `transform_as_plugin` knows."""


def transform(resource: Resource, config: Object) -> Resource:
    """Applies those fields of a kustomization that change an object's metadata and images."""
    if namespace := config.get("namespace"):
        resource = _placed(resource, as_text(namespace), {}, renames=True)
    resource = _affixed(resource, config.get("namePrefix"), config.get("nameSuffix"))
    labels = [*(dig(entry, "pairs") for entry, _ in entries(config, "labels")), config.get("commonLabels")]
    for key, added in (("labels", labels), ("annotations", [config.get("commonAnnotations")])):
        if any(added):
            resource = with_metadata(resource, **{key: joined(resource.data["metadata"].get(key), *added)})
    return _with_images(resource, [image for image, _ in entries(config, "images")])


def transform_as_plugin(resource: Resource, plugin: Object) -> Resource:
    """Applies an entry of `transformers`, which changes only what its `fieldSpecs` name."""
    kind, data = plugin["kind"], resource.data
    if kind == "NamespaceTransformer" and (namespace := dig(plugin, "metadata", "namespace")):
        return _placed(resource, as_text(namespace), plugin, renames=_reaches(plugin, "name", data))
    if kind in _AFFIXES and _reaches(plugin, "name", data):
        return _affixed(resource, plugin.get("prefix"), plugin.get("suffix"))
    if (key := _MAPS.get(kind)) and _reaches(plugin, key, data):
        return with_metadata(resource, **{key: joined(data["metadata"].get(key), plugin.get(key))})
    return _with_images(resource, [plugin.get("imageTag")])


def with_default_namespace(resource: Resource, namespace: str) -> Resource:
    """Gives a namespace to an object that names none, and leaves its subjects alone."""
    return _placed(resource, namespace, {"unsetOnly": True, "setRoleBindingSubjects": "none"}, renames=False)


def _reaches(plugin: Object, key: str, data: Object) -> bool:
    own = {"group": group_of(data), "version": data["apiVersion"].rpartition("/")[2], "kind": data["kind"]}
    return any(
        dig(spec, "path") == f"metadata/{key}"
        and (spec.get("create") or data["metadata"].get(key))
        and all(spec.get(field) in (None, value) for field, value in own.items())
        for spec, _ in entries(plugin, "fieldSpecs")
    )


def _placed(resource: Resource, namespace: str, options: Object, *, renames: bool) -> Resource:
    def may_set(node: Object, key: str) -> bool:
        return not (options.get("unsetOnly") and node.get(key))

    resource, data = remembered(resource), resource.data
    if is_binding(data) and (mode := options.get("setRoleBindingSubjects")) != "none":
        key, value = ("kind", "ServiceAccount") if mode == "allServiceAccounts" else ("name", "default")
        subjects = [
            {**each, "namespace": namespace}
            if dig(each, key) == value and may_set(each, "namespace")
            else each
            for each in data["subjects"]
        ]
        resource = replace(resource, data=derive({**data, "subjects": subjects}, data))
    if data["kind"] == "Namespace" and renames and may_set(data["metadata"], "name"):
        return with_metadata(resource, name=namespace)
    if not kustomize_knows_cluster_scoped(data) and may_set(data["metadata"], "namespace"):
        return with_metadata(resource, namespace=namespace)
    return resource


def _affixed(resource: Resource, prefix: Any, suffix: Any) -> Resource:
    for before, after in ((prefix, None), (None, suffix)):
        if (before or after) and resource.data["kind"] not in _NEVER_PREFIXED:
            name = f"{before or ''}{resource.data['metadata']['name']}{after or ''}"
            resource = with_metadata(remembered(resource), name=name)
    return resource


def _with_images(resource: Resource, images: list[Any]) -> Resource:
    renames = {dig(image, "name"): image["newName"] for image in images if dig(image, "newName")}
    return replace(resource, data=with_images(resource.data, renames)) if renames else resource
