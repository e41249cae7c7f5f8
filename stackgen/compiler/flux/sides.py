"""What lands on a spoke but is needed on its hub, or the other way round."""

from __future__ import annotations

from stackgen.base.errors import Problems
from stackgen.base.tree import dig
from stackgen.compiler.flux.context import FluxContext
from stackgen.compiler.flux.namespaces import BUILT_IN
from stackgen.model.plan import AddonPlan, ClusterPlan, Resource, identify


def warn_of_wrong_side(cluster: ClusterPlan, context: FluxContext, problems: Problems) -> None:
    for addon in cluster.addons.values():
        if not context.is_remote(addon):
            for part in (addon, *addon.charts.values()):
                _hub_namespace(part, cluster, context, problems)
            continue
        if addon.bundle:
            _flux_objects(addon, cluster, problems)
        for release in addon.releases:
            if release.spec.values_from:
                _values(release, cluster, context, problems)


def _manifests(addon: AddonPlan) -> list[Resource]:
    return addon.bundle.objects if addon.bundle else []


def _hub_namespace(addon: AddonPlan, cluster: ClusterPlan, context: FluxContext, problems: Problems) -> None:
    made = (x for other in cluster.addons.values() if not context.is_remote(other) for x in _manifests(other))
    there = {*BUILT_IN, context.namespace, cluster.flux_namespace}
    there |= {x.data["metadata"]["name"] for x in made if x.data["kind"] == "Namespace"}
    if addon.namespace not in there and not addon.spec.existing_namespace:
        message = f"a spoke's addon doesn't create Namespace {addon.namespace} on the hub"
        hint = "create it in an addon of the hub, and set existingNamespace: true; or leave `namespace` out"
        problems.warn(message, addon.at("namespace"), hint, addon.name)


def _flux_objects(addon: AddonPlan, cluster: ClusterPlan, problems: Problems) -> None:
    found = [x for x in _manifests(addon) if identify(x.data).group.endswith(".toolkit.fluxcd.io")]
    offered = {each for name in addon.waits_for for each in (name, *cluster.addons[name].spec.provides)}
    if found and "flux" not in (*offered, *cluster.cluster.provides):
        message = f"{identify(found[0].data)} is applied on the spoke, which runs no Flux"
        hint = "use `chart` or `source`; or install Flux there, and depend on the capability `flux`"
        problems.warn(message, found[0].mark or addon.mark, hint, addon.name)


def _values(addon: AddonPlan, cluster: ClusterPlan, context: FluxContext, problems: Problems) -> None:
    others = (x for x in cluster.addons.values() if x.name != addon.owner and context.is_remote(x))
    holders = {identify(x.data)[1:]: other.name for other in others for x in _manifests(other)}
    for index, entry in enumerate(addon.spec.values_from):
        kind, name = str(dig(entry, "kind")), str(dig(entry, "name"))
        if holder := holders.get((kind, addon.namespace or "", name)):
            message = f"'{holder}' puts {kind} {name} on the spoke, but Flux reads valuesFrom on the hub"
            hint = "move it into this addon's manifests"
            problems.warn(message, addon.at("valuesFrom", index), hint, addon.name)
