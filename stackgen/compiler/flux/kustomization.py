"""The Kustomization that stands for one addon."""

from __future__ import annotations

from stackgen.base.durations import format_duration, parse_duration
from stackgen.base.errors import InputError
from stackgen.base.tree import dig
from stackgen.compiler.flux.context import FluxContext, Name
from stackgen.compiler.flux.finish import finish, with_defaults, with_last_patches, with_spec
from stackgen.compiler.flux.fleet_source import fleet_source_ref, in_repository
from stackgen.compiler.flux.folder import Folder
from stackgen.compiler.flux.kinds import any_patch, flux_object, reference_to
from stackgen.compiler.flux.nested import decryption, has_remote_manifests
from stackgen.compiler.flux.sources import version_of
from stackgen.model import layout
from stackgen.model.flux_names import is_release, name_of
from stackgen.model.flux_versions import Quirk
from stackgen.model.plan import AddonPlan, Object, identify

# A plain dependency compares revisions, and starves in a busy repository.
BY_GENERATION = (
    "dep.status.observedGeneration == dep.metadata.generation"
    " && !dep.status.conditions.exists(c, c.type == 'Stalled')"
)
_FOR_THE_SPOKE = ("targetNamespace", "namePrefix", "nameSuffix", "healthChecks", "components")
_SUSPENDABLE = (("helm.toolkit.fluxcd.io", "HelmRelease"), ("kustomize.toolkit.fluxcd.io", "Kustomization"))


def build_kustomization(
    addon: AddonPlan, folder: Folder, context: FluxContext, dependencies: list[Name]
) -> Object:
    """Return the addon's Kustomization, still without its digest."""
    built = _build(context.namespace, addon, folder, context, dependencies)
    if built["metadata"]["namespace"] != context.namespace:
        built = _build(built["metadata"]["namespace"], addon, folder, context, dependencies)
    spec = {"path": in_repository(context, f"addons/{addon.name}"), **built["spec"]}
    if addon.spec.paused:
        spec["wait"] = False
        spec.pop("healthChecks", None)
        spec["patches"] = [*spec.get("patches", ()), *_pause_patches(addon, folder)]
        if spec["prune"] and context.flux_version.may(Quirk.PRUNES_SKIPPED):
            policy = spec.get("deletionPolicy", "MirrorPrune")
            spec |= {"prune": False, "deletionPolicy": "Delete" if policy == "MirrorPrune" else policy}
    labels = {layout.CLUSTER_LABEL: context.cluster, **built["metadata"].get("labels", {})}
    return {**built, "metadata": {**built["metadata"], "labels": labels}, "spec": spec}


def with_digest(kustomization: Object, digest: str) -> Object:
    """Return a copy that stamps all it applies with `digest`, so that new content is a new generation."""
    common = kustomization["spec"].get("commonMetadata", {})
    common = {**common, "annotations": {**common.get("annotations", {}), layout.DIGEST: digest}}
    return {**kustomization, "spec": {**kustomization["spec"], "commonMetadata": common}}


def name_on_hub(addon: AddonPlan, context: FluxContext) -> Name:
    """Return the name of the Kustomization of a management addon, which a spoke's addons wait for."""
    plain = flux_object("Kustomization", addon.flux_name, context.flux_namespace, {"prune": True})
    return name_of(addon.override("kustomization", addon.defaults("kustomization", plain)))


def _build(
    namespace: str, addon: AddonPlan, folder: Folder, context: FluxContext, dependencies: list[Name]
) -> Object:
    remote, direct = context.is_remote(addon), not has_remote_manifests(addon, context)
    # The link must have got through at this very revision, so no wait starts on a spoke that is down.
    link = [reference_to((context.namespace, context.name(layout.LINK)), namespace)] if remote else []
    waits = [{**reference_to(name, namespace), "readyExpr": BY_GENERATION} for name in dependencies]
    acts = direct and addon.has_manifests  # else it applies only what stackgen made
    spec = {
        "sourceRef": fleet_source_ref(context, namespace),
        "dependsOn": [reference_to(context.root, namespace), *link, *waits],
        "patches": (direct and addon.patches) or None,
        "images": (direct and addon.images) or None,
        "decryption": decryption(addon, context),
        **context.access(namespace, addon if acts else None, remote=remote and acts),
        "prune": True,
        "wait": True,
        "interval": "10m",
        "retryInterval": "1m",
        "timeout": _timeout(folder, addon),
    }
    labels = {layout.STACK_LABEL: addon.stack, layout.ADDON_LABEL: addon.name, **context.labels}
    annotations = {
        layout.VERSION: addon_version(addon),
        layout.PAUSED: "true" if addon.spec.paused else None,
        layout.SERVES: addon.serves,
    }
    built = flux_object(
        "Kustomization",
        context.name(addon.flux_name),
        namespace,
        spec,
        labels=_given(labels),
        annotations=_given(annotations),
    )
    built = with_defaults("kustomization", built, addon, context)
    if addon.spec.protect:
        built = with_spec(built, deletionPolicy="Orphan")
    built = finish("kustomization", built, addon, context)
    if not direct:  # these are for the manifests, whose Kustomization has them
        kept = {key: value for key, value in built["spec"].items() if key not in _FOR_THE_SPOKE}
        return {**built, "spec": {**kept, "wait": True}}
    if remote and not acts and (misplaced := [key for key in _FOR_THE_SPOKE if key in built["spec"]]):
        message = f"on a spoke, flux.kustomization.spec.{misplaced[0]} would act on the hub"
        raise InputError(message, addon.mark, "set it under flux.helmRelease or flux.sourceKustomization")
    return with_last_patches(built, addon.workload_patches)


def _given(entries: dict[str, str | None]) -> Object:
    return {key: value for key, value in entries.items() if value}


def addon_version(addon: AddonPlan) -> str | None:
    if addon.local_chart:
        return addon.local_chart.version
    remote = addon.spec.chart or addon.spec.source or addon.vendored
    return version_of(remote) if remote else None


def _timeout(folder: Folder, addon: AddonPlan) -> str:
    """Return a minute more than the timeouts of what it applies, so that their failure is reported."""
    waited = [
        *folder.objects[-1:],
        *filter(is_release, folder.objects[:-1]),
        *(data for data in _manifests(addon) if identify(data)[:2] in _SUSPENDABLE),
    ]
    paths = (("timeout",), ("install", "timeout"), ("upgrade", "timeout"))
    timeouts = (dig(data, "spec", *path) for data in waited for path in paths)
    longest = max((parse_duration(text) or 0 for text in timeouts if isinstance(text, str)), default=0)
    return format_duration((longest or 300) + 60)


def _manifests(addon: AddonPlan) -> list[Object]:
    return [resource.data for resource in addon.bundle.objects] if addon.bundle else []


def _pause_patches(addon: AddonPlan, folder: Folder) -> list[Object]:
    """Return patches that suspend what can be suspended, and have Flux skip the rest."""
    kinds = {identify(data)[:2] for data in (*folder.objects[:-1], *_manifests(addon))}
    unknown = addon.bundle and not addon.bundle.complete  # so skip all, then take that back where it is wrong
    others = ".*" if unknown else "|".join(sorted({kind[1] for kind in kinds if kind not in _SUSPENDABLE}))
    patches = [any_patch({"kind": others}, {"annotations": {layout.RECONCILE: "disabled"}})] if others else []
    undo = {"annotations": {layout.RECONCILE: None}} if unknown else {}
    for group, kind in _SUSPENDABLE:
        if unknown or (group, kind) in kinds:
            patches.append(any_patch({"group": group, "kind": kind}, undo, spec={"suspend": True}))
    return patches
