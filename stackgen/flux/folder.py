"""What one addon's Kustomization applies."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass

from stackgen import limits
from stackgen.errors import InputError
from stackgen.flux.finish import finish, with_defaults
from stackgen.flux.helm_release import build_release, own_values
from stackgen.flux.kinds import flux_object, reference
from stackgen.flux.sources import build_source
from stackgen.model.addon import Source
from stackgen.model.files import FileTree, inner_path
from stackgen.model.layout import HEADER, RELEASE_FILE
from stackgen.model.plan import AddonPlan, Bundle, ClusterPlan, Object
from stackgen.model.releases import namespace_patches
from stackgen.model.tree import ABSENT, frozen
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


@dataclass
class Folder:
    files: FileTree
    objects: list[Object]  # those that stackgen made, the HelmRelease or nested Kustomization last


def build_folder(addon: AddonPlan, cluster: ClusterPlan, root_source: Object, context: Hashable) -> Folder:
    shape = addon.once(("folder", context), lambda: _shape(addon, cluster, root_source))
    objects = shape.objects
    if addon.memo is not None and addon.values is not ABSENT and addon.values:
        objects = [*objects[:-1], {**objects[-1], "spec": {**objects[-1]["spec"], "values": addon.values}}]
    if not objects:
        return shape
    content = to_file(objects)
    if len(content) > limits.OBJECT_BYTES:
        raise InputError(
            "the HelmRelease is too big for etcd", addon.mark, "move large values into valuesFrom"
        )
    return Folder({RELEASE_FILE: content, **shape.files}, objects)


def _shape(addon: AddonPlan, cluster: ClusterPlan, root_source: Object) -> Folder:
    """All but the release's file and, where clusters share this, its values."""
    objects: list[Object] = []
    if addon.spec.chart:
        values = None if addon.memo is not None or addon.values is ABSENT else addon.values or None
        objects = build_release(addon.spec.chart, values, addon, cluster, root_source)
    elif addon.spec.source:
        objects = _nested(addon.spec.source, addon, cluster)
    files = {}
    if addon.bundle and (addon.bundle.resources or addon.bundle.components):
        top: Object = {
            **_KUSTOMIZATION,
            "resources": [RELEASE_FILE, "manifests"] if objects else ["manifests"],
        }
        if addon.spec.chart and any(resource.generated for resource in own_values(objects[-1], addon)):
            top["configurations"] = ["values-names.yaml"]
            files["values-names.yaml"] = to_file([_VALUES_NAMES])
        files["kustomization.yaml"] = to_file([top])
        files["manifests/kustomization.yaml"] = to_file([_manifest_list(addon.bundle, addon.namespace)])
        files |= {f"manifests/{path}": content for path, content in addon.bundle.files.items()}
    return Folder(files, objects if addon.memo is None else frozen(objects))


def to_file(objects: list[Object]) -> bytes:
    return (HEADER + emit_all(objects)).encode()


def _manifest_list(bundle: Bundle, namespace: str | None) -> Object:
    fields = {"resources": bundle.resources, "components": bundle.components}
    if bundle.needs_namespace:
        # kustomize's `namespace` field would also move the objects that name their own.
        only_unset = {
            "apiVersion": "builtin",
            "kind": "NamespaceTransformer",
            "metadata": {"name": "default-namespace", "namespace": namespace},
            "setRoleBindingSubjects": "allServiceAccounts",
            "unsetOnly": True,
        }
        fields["transformers"] = [emit(only_unset)]
    return {**_KUSTOMIZATION, **{key: value for key, value in fields.items() if value}}


def _nested(remote: Source, addon: AddonPlan, cluster: ClusterPlan) -> list[Object]:
    source = build_source(remote, cluster.flux_namespace, addon, cluster)
    spec = {
        "sourceRef": reference(source, cluster.flux_namespace),
        "path": f"./{inner_path(remote.path)}",
        "patches": [*namespace_patches(addon.namespace), *addon.remote_patches] or None,
        "images": addon.remote_images or None,
        "prune": True,
        "wait": True,
        "interval": "10m",
        "retryInterval": "1m",
        "timeout": "5m",
    }
    nested = flux_object("Kustomization", f"{addon.name}-source", cluster.flux_namespace, spec)
    nested = with_defaults("sourceKustomization", nested, addon, cluster)
    nested = finish("sourceKustomization", nested, addon, cluster)
    if nested["spec"]["sourceRef"] == spec["sourceRef"]:
        nested["spec"]["sourceRef"] = reference(source, nested["metadata"]["namespace"])
    if addon.spec.paused:
        nested["spec"]["suspend"] = True
    return [source, nested]
