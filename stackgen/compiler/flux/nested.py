"""The Kustomizations that an addon's own applies: for a `source`, and for manifests that go to a spoke."""

from __future__ import annotations

from stackgen.compiler.flux.context import FluxContext
from stackgen.compiler.flux.finish import finish, with_defaults, with_last_patches, with_spec
from stackgen.compiler.flux.fleet_source import fleet_source_ref, in_repository
from stackgen.compiler.flux.kinds import flux_object, reference, secret
from stackgen.compiler.flux.paths import remote_manifests
from stackgen.compiler.flux.schema import conform
from stackgen.compiler.flux.source_images import with_own_tags
from stackgen.compiler.flux.sources import build_source
from stackgen.model.files import inner_path
from stackgen.model.flux_names import namespace_patches
from stackgen.model.flux_versions import Quirk
from stackgen.model.inputs.addon import Source
from stackgen.model.plan import AddonPlan, Object

_WAITING = {"prune": True, "wait": True, "interval": "10m", "retryInterval": "1m", "timeout": "5m"}


def build_for_source(remote: Source, addon: AddonPlan, context: FluxContext) -> list[Object]:
    namespace = context.namespace
    source = build_source(remote, namespace, addon, context)
    spec = {
        "sourceRef": reference(source, namespace),
        "path": f"./{inner_path(remote.path)}",
        "patches": [*namespace_patches(addon.namespace), *addon.remote_patches] or None,
        "images": addon.remote_images or None,
        **context.access(namespace, addon, remote=context.is_remote(addon)),
        **_WAITING,
    }
    nested = flux_object(
        "Kustomization", context.name(f"{addon.flux_name}-source"), namespace, spec, labels=context.labels
    )
    nested = with_defaults("sourceKustomization", nested, addon, context)
    nested = finish("sourceKustomization", nested, addon, context)
    nested = with_last_patches(nested, addon.remote_workload_patches)
    if context.flux_version.may(Quirk.REPLACES_IMAGES):
        nested = with_own_tags(nested, source, addon)
    if nested["spec"]["sourceRef"] == spec["sourceRef"]:
        nested["spec"]["sourceRef"] = reference(source, nested["metadata"]["namespace"])
    if addon.spec.paused:
        nested["spec"]["suspend"] = True
    return [source, nested]


def has_remote_manifests(addon: AddonPlan, context: FluxContext) -> bool:
    """Say whether the manifests go to a spoke while the addon's release or source stays on the hub."""
    return addon.has_manifests and context.is_remote(addon) and addon.has_flux_objects


def build_for_manifests(addon: AddonPlan, context: FluxContext) -> Object:
    """Return the Kustomization that applies the manifests on a spoke.

    It takes `flux.kustomization` too, which is written with the manifests in mind.
    """
    namespace = context.namespace
    own = {
        "sourceRef": fleet_source_ref(context, namespace),
        "path": in_repository(context, f"addons/{addon.name}/{remote_manifests(addon)}"),
    }
    spec = {
        **own,
        "patches": addon.patches or None,
        "images": addon.images or None,
        "decryption": decryption(addon, context),
        **context.access(namespace, addon, remote=True),
        **_WAITING,
    }
    built = flux_object(
        "Kustomization", context.name(f"{addon.flux_name}-manifests"), namespace, spec, labels=context.labels
    )
    merged = with_spec(addon.override("kustomization", addon.defaults("kustomization", built)), **own)
    nested = conform({**merged, "metadata": built["metadata"]}, context.flux_version, addon.mark)
    nested = with_last_patches(nested, addon.workload_patches)
    nested["spec"].pop("dependsOn", None)
    if addon.spec.paused:
        nested["spec"]["suspend"] = True
    return nested


def decryption(addon: AddonPlan, context: FluxContext) -> Object | None:
    if not addon.bundle or not addon.bundle.encrypted:
        return None
    name = context.decryption_secret
    return {"provider": "sops", **({"secretRef": secret(name)} if name else {})}
