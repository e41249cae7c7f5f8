"""The Kustomization that stands for one addon."""

from __future__ import annotations

from collections.abc import Hashable

from stackgen.durations import format_duration, parse_duration
from stackgen.flux.finish import finish, with_defaults, with_spec
from stackgen.flux.folder import Folder
from stackgen.flux.kinds import flux_object, reference, secret
from stackgen.flux.paths import in_repository
from stackgen.flux.sources import version_of
from stackgen.model import layout
from stackgen.model.digest import digest_of
from stackgen.model.plan import AddonPlan, ClusterPlan, Object, identify
from stackgen.model.tree import dig, frozen
from stackgen.yamlio.emit import emit

# A plain dependency compares revisions, and starves in a busy repository.
BY_GENERATION = (
    "dep.status.observedGeneration == dep.metadata.generation"
    " && !dep.status.conditions.exists(c, c.type == 'Stalled')"
)
_SUSPENDABLE = (("helm.toolkit.fluxcd.io", "HelmRelease"), ("kustomize.toolkit.fluxcd.io", "Kustomization"))


def build_kustomization(
    addon: AddonPlan,
    folder: Folder,
    cluster: ClusterPlan,
    sync: list[Object],
    dependencies: list[Object],
    context: Hashable,
) -> Object:
    names = [(each["metadata"]["namespace"], each["metadata"]["name"]) for each in dependencies]
    shape = addon.once(
        ("kustomization", context, *names), lambda: _shape(addon, folder, cluster, sync, dependencies)
    )
    metadata = shape["metadata"]
    labels = {layout.CLUSTER_LABEL: cluster.cluster.name, **metadata.get("labels", {})}
    spec = {"path": in_repository(cluster, f"addons/{addon.name}"), **shape["spec"]}
    common = spec.get("commonMetadata", {})
    digest = digest_of(emit(spec), folder.files)
    spec["commonMetadata"] = {
        **common,
        "annotations": {**common.get("annotations", {}), layout.DIGEST: digest},
    }
    return {**shape, "metadata": {**metadata, "labels": labels}, "spec": spec}


def _shape(
    addon: AddonPlan, folder: Folder, cluster: ClusterPlan, sync: list[Object], dependencies: list[Object]
) -> Object:
    """All but what names the cluster, and the digest."""
    namespace = cluster.flux_namespace
    built = _build(namespace, addon, folder, cluster, sync, dependencies)
    if built["metadata"]["namespace"] != namespace:
        built = _build(built["metadata"]["namespace"], addon, folder, cluster, sync, dependencies)
    if addon.spec.paused:
        spec = built["spec"]
        spec["wait"] = False
        spec.pop("healthChecks", None)
        spec["patches"] = [*spec.get("patches", ()), *_pause_patches(addon, folder)]
    return frozen(built)  # type: ignore[no-any-return]


def _build(
    namespace: str,
    addon: AddonPlan,
    folder: Folder,
    cluster: ClusterPlan,
    sync: list[Object],
    dependencies: list[Object],
) -> Object:
    source, root = sync
    waits = [{**reference(d, namespace, kind=False), "readyExpr": BY_GENERATION} for d in dependencies]
    spec = {
        "sourceRef": reference(source, namespace),
        "dependsOn": [reference(root, namespace, kind=False), *waits],
        "patches": addon.patches or None,
        "images": addon.images or None,
        "prune": True,
        "wait": True,
        "interval": "10m",
        "retryInterval": "1m",
        "timeout": _timeout(folder, addon),
    }
    if addon.bundle and addon.bundle.encrypted:
        keys = {"secretRef": secret(cluster.decryption_secret)} if cluster.decryption_secret else {}
        spec["decryption"] = {"provider": "sops", **keys}
    labels = {
        layout.STACK_LABEL: addon.stack,
        layout.ADDON_LABEL: addon.name,
    }
    annotations = {layout.VERSION: _version(addon), layout.PAUSED: "true" if addon.spec.paused else None}
    built = flux_object(
        "Kustomization", addon.name, namespace, spec, labels=_given(labels), annotations=_given(annotations)
    )
    built = with_defaults("kustomization", built, addon, cluster)
    if addon.spec.protect:
        built = with_spec(built, deletionPolicy="Orphan")
    return finish("kustomization", built, addon, cluster)


def _given(entries: dict[str, str | None]) -> Object:
    return {key: value for key, value in entries.items() if value}


def _version(addon: AddonPlan) -> str | None:
    if addon.local_chart:
        return addon.local_chart.version
    remote = addon.spec.chart or addon.spec.source or addon.vendored
    return version_of(remote) if remote else None


def _timeout(folder: Folder, addon: AddonPlan) -> str:
    """A minute more than what it waits for, so that the inner failure is the one reported."""
    waited = [
        *folder.objects[-1:],
        *(data for data in _manifests(addon) if identify(data)[:2] in _SUSPENDABLE),
    ]
    paths = (("timeout",), ("install", "timeout"), ("upgrade", "timeout"))
    timeouts = (dig(data, "spec", *path) for data in waited for path in paths)
    longest = max((parse_duration(text) or 0 for text in timeouts if isinstance(text, str)), default=0)
    return format_duration((longest or 300) + 60)


def _manifests(addon: AddonPlan) -> list[Object]:
    return [resource.data for resource in addon.bundle.objects] if addon.bundle else []


def _pause_patches(addon: AddonPlan, folder: Folder) -> list[Object]:
    """Suspend what can be suspended, and have Flux skip the rest."""
    kinds = {identify(data)[:2] for data in (*folder.objects[:-1], *_manifests(addon))}
    unknown = addon.bundle and not addon.bundle.complete  # so skip all, then take that back where it is wrong
    others = ".*" if unknown else "|".join(sorted({kind[1] for kind in kinds if kind not in _SUSPENDABLE}))
    patches = [_patch({"kind": others}, {"annotations": {layout.RECONCILE: "disabled"}})] if others else []
    undo = {"annotations": {layout.RECONCILE: None}} if unknown else {}
    for group, kind in _SUSPENDABLE:
        if unknown or (group, kind) in kinds:
            patches.append(_patch({"group": group, "kind": kind}, undo, spec={"suspend": True}))
    return patches


def _patch(target: Object, metadata: Object, **rest: Object) -> Object:
    """With a target, kustomize ignores the patch's own kind and name."""
    body = {"apiVersion": "v1", "kind": "Any", "metadata": {"name": "any", **metadata}, **rest}
    return {"patch": emit(body), "target": target}
