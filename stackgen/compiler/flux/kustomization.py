"""The Kustomization that stands for one addon."""

from __future__ import annotations

from stackgen.base.durations import format_duration, parse_duration
from stackgen.base.errors import InputError
from stackgen.base.tree import Map, dig, frozen
from stackgen.compiler.flux.context import FluxContext
from stackgen.compiler.flux.finish import finish, with_defaults, with_last_patches, with_spec
from stackgen.compiler.flux.folder import Folder
from stackgen.compiler.flux.kinds import any_patch, flux_object, reference
from stackgen.compiler.flux.nested import decryption, has_remote_manifests
from stackgen.compiler.flux.paths import in_repository
from stackgen.compiler.flux.sources import version_of
from stackgen.model import layout
from stackgen.model.digest import digest_of
from stackgen.model.plan import AddonPlan, Object, identify
from stackgen.yamlio.emit import emit, emit_value

# A plain dependency compares revisions, and starves in a busy repository.
BY_GENERATION = (
    "dep.status.observedGeneration == dep.metadata.generation"
    " && !dep.status.conditions.exists(c, c.type == 'Stalled')"
)
Name = tuple[str, str]  # namespace and name
_NO_DIGEST = "q2v7digest0x"
_FOR_THE_SPOKE = ("targetNamespace", "namePrefix", "nameSuffix", "healthChecks", "components")
_SUSPENDABLE = (("helm.toolkit.fluxcd.io", "HelmRelease"), ("kustomize.toolkit.fluxcd.io", "Kustomization"))


def build_kustomization(
    addon: AddonPlan, folder: Folder, site: FluxContext, dependencies: list[Object]
) -> Object:
    cluster = site.cluster
    dependencies = [*dependencies, *(_held_by_hub(other, site) for other in addon.waits_on_hub)]
    names = [(each["metadata"]["namespace"], each["metadata"]["name"]) for each in dependencies]
    blanks = [(namespace, site.anonymise(name)) for namespace, name in names] if site.spoke else names
    key = ("kustomization", *blanks)

    def shape_at(at: FluxContext) -> Object:
        return _shape(addon, folder, at, names if at is site else blanks)

    def texts(at: FluxContext, blank: str) -> tuple[str, str]:
        shape, where = shape_at(at), layout.folder_of(blank, cluster.cluster.hub)
        spec = {"path": in_repository(cluster, f"addons/{addon.name}", where), **shape["spec"]}
        return emit(spec), emit(_completed(shape, spec, blank, _NO_DIGEST))

    shape, name = site.shared(addon, key, shape_at), cluster.cluster.name
    spec = {"path": in_repository(cluster, f"addons/{addon.name}"), **shape["spec"]}
    if not (form := site.form(addon, key, texts)):
        return _completed(shape, spec, name, digest_of(emit(spec), folder.files))
    digest = digest_of(form[0].replace(site.blank, name), folder.files)
    built = Map(_completed(shape, spec, name, digest))
    built.emitted = {"": form[1].replace(site.blank, name).replace(f"{_NO_DIGEST}\n", emit_value(digest))}
    return built


def _completed(shape: Object, spec: Object, cluster: str, digest: str) -> Object:
    metadata, common = shape["metadata"], spec.get("commonMetadata", {})
    labels = {layout.CLUSTER_LABEL: cluster, **metadata.get("labels", {})}
    common = {**common, "annotations": {**common.get("annotations", {}), layout.DIGEST: digest}}
    return {**shape, "metadata": {**metadata, "labels": labels}, "spec": {**spec, "commonMetadata": common}}


def _held_by_hub(addon: AddonPlan, site: FluxContext) -> Object:
    """Enough of a management addon's Kustomization to refer to it."""
    plain = flux_object("Kustomization", addon.name, site.cluster.flux_namespace, {"prune": True})
    return addon.override("kustomization", addon.defaults("kustomization", plain))


def _shape(addon: AddonPlan, folder: Folder, site: FluxContext, dependencies: list[Name]) -> Object:
    """All but the cluster's label and folder, and the digest."""
    built = _build(site.namespace, addon, folder, site, dependencies)
    if built["metadata"]["namespace"] != site.namespace:
        built = _build(built["metadata"]["namespace"], addon, folder, site, dependencies)
    if addon.spec.paused:
        spec = built["spec"]
        spec["wait"] = False
        spec.pop("healthChecks", None)
        spec["patches"] = [*spec.get("patches", ()), *_pause_patches(addon, folder)]
    return frozen(built)  # type: ignore[no-any-return]


def _build(
    namespace: str, addon: AddonPlan, folder: Folder, site: FluxContext, dependencies: list[Name]
) -> Object:
    def refer(home: str, name: str) -> Object:
        return {"name": name} if home == namespace else {"name": name, "namespace": home}

    source, root = site.sync
    remote, direct = site.is_remote(addon), not has_remote_manifests(addon, site)
    # The link must have got through at this very revision, so no wait starts on a spoke that is down.
    link = [refer(site.namespace, site.name(layout.LINK))] if remote else []
    waits = [{**refer(*name), "readyExpr": BY_GENERATION} for name in dependencies]
    acts = direct and addon.has_manifests  # else it applies only what stackgen made
    spec = {
        "sourceRef": reference(source, namespace),
        "dependsOn": [reference(root, namespace, kind=False), *link, *waits],
        "patches": (direct and addon.patches) or None,
        "images": (direct and addon.images) or None,
        "decryption": decryption(addon, site),
        **site.access(namespace, addon if acts else None, remote=remote and acts),
        "prune": True,
        "wait": True,
        "interval": "10m",
        "retryInterval": "1m",
        "timeout": _timeout(folder, addon),
    }
    labels = {layout.STACK_LABEL: addon.stack, layout.ADDON_LABEL: addon.name, **site.labels}
    annotations = {
        layout.VERSION: _version(addon),
        layout.PAUSED: "true" if addon.spec.paused else None,
        layout.SERVES: addon.serves,
    }
    built = flux_object(
        "Kustomization",
        site.name(addon.name),
        namespace,
        spec,
        labels=_given(labels),
        annotations=_given(annotations),
    )
    built = with_defaults("kustomization", built, addon, site.cluster)
    if addon.spec.protect:
        built = with_spec(built, deletionPolicy="Orphan")
    built = finish("kustomization", built, addon, site.cluster)
    if not direct:  # these are for the manifests, whose Kustomization has them
        kept = {key: value for key, value in built["spec"].items() if key not in _FOR_THE_SPOKE}
        return {**built, "spec": {**kept, "wait": True}}
    if remote and not acts and (misplaced := [key for key in _FOR_THE_SPOKE if key in built["spec"]]):
        message = f"on a spoke, flux.kustomization.spec.{misplaced[0]} would act on the hub"
        raise InputError(message, addon.mark, "set it under flux.helmRelease or flux.sourceKustomization")
    return with_last_patches(built, addon.workload_patches)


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
    patches = [any_patch({"kind": others}, {"annotations": {layout.RECONCILE: "disabled"}})] if others else []
    undo = {"annotations": {layout.RECONCILE: None}} if unknown else {}
    for group, kind in _SUSPENDABLE:
        if unknown or (group, kind) in kinds:
            patches.append(any_patch({"group": group, "kind": kind}, undo, spec={"suspend": True}))
    return patches
