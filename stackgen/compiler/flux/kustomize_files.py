"""An addon's manifests, and the kustomization files that list them."""

from __future__ import annotations

import re

from stackgen.compiler.flux.context import FluxContext
from stackgen.compiler.flux.kinds import any_patch
from stackgen.compiler.flux.nested import has_remote_manifests
from stackgen.compiler.flux.paths import remote_manifests
from stackgen.model.files import FileTree
from stackgen.model.layout import HEADER, RELEASE_FILE
from stackgen.model.plan import AddonPlan, Bundle, Object, Resource
from stackgen.yamlio.emit import emit, emit_all

_KUSTOMIZATION = {"apiVersion": "kustomize.config.k8s.io/v1beta1", "kind": "Kustomization"}
_VALUES_NAMES = {
    "nameReference": [
        {
            "kind": kind,
            "version": "v1",
            "fieldSpecs": [{"kind": "HelmRelease", "path": "spec/valuesFrom/name"}],
        }
        for kind in ("ConfigMap", "Secret")
    ]
}
_FOR_VALUES = "stackgen/values"


def to_file(objects: list[Object]) -> bytes:
    return (HEADER + emit_all(objects)).encode()


def listing(*resources: str) -> Object:
    return {**_KUSTOMIZATION, "resources": list(resources)}


def manifest_files(addon: AddonPlan, context: FluxContext, values: list[Resource]) -> FileTree:
    """Return the addon's manifests and their lists. `values` are those that its release reads."""
    bundle, files = addon.bundle, FileTree()
    assert bundle
    folder = "manifests"
    top = listing(RELEASE_FILE, folder) if addon.has_flux_objects else listing(folder)
    if has_remote_manifests(addon, context):
        folder, top = remote_manifests(addon), listing(RELEASE_FILE)
        if values:
            top["resources"].append("values")
            files["values/kustomization.yaml"] = to_file([_values_on_hub(addon, context, values)])
    if any(resource.generated for resource in values):
        top["configurations"] = ["values-names.yaml"]
        files["values-names.yaml"] = to_file([_VALUES_NAMES])
    files["kustomization.yaml"] = to_file([top])
    files[f"{folder}/kustomization.yaml"] = to_file([_manifest_list(bundle, addon.namespace)])
    return files | {f"{folder}/{path}": content for path, content in bundle.files.items()}


def _manifest_list(bundle: Bundle, namespace: str | None) -> Object:
    fields: Object = {
        "resources": bundle.resources,
        "components": bundle.components,
        "patches": bundle.subject_patches,
    }
    if bundle.needs_namespace:
        # kustomize's `namespace` field would also move the objects that name their own.
        only_unset = {
            "apiVersion": "builtin",
            "kind": "NamespaceTransformer",
            "metadata": {"name": "default-namespace", "namespace": namespace},
            "setRoleBindingSubjects": "allServiceAccounts" if bundle.subject_patches is None else "none",
            "unsetOnly": True,
        }
        fields["transformers"] = [emit(only_unset)]
    return {**_KUSTOMIZATION, **{key: value for key, value in fields.items() if value}}


def _values_on_hub(addon: AddonPlan, context: FluxContext, values: list[Resource]) -> Object:
    """Return a kustomization that copies the `values` to the hub, where Flux reads `valuesFrom`."""
    marks = [
        any_patch(
            {
                "kind": x.data["kind"],
                "name": re.escape(x.data["metadata"]["name"]),
                "namespace": x.data["metadata"]["namespace"],
            },
            {"annotations": {_FOR_VALUES: "true"}},
        )
        for x in values
    ]
    others = any_patch({"annotationSelector": f"!{_FOR_VALUES}"}, {}, **{"$patch": "delete"})
    return {
        **listing(f"../{remote_manifests(addon)}"),
        "namespace": context.namespace,
        "namePrefix": f"{context.name(addon.flux_name)}-",
        "patches": [*addon.patches, *marks, others],
    }
