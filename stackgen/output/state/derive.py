"""A rendered cluster to the facts that the guard compares."""

from __future__ import annotations

from typing import Any, cast

from stackgen.base.tree import dig
from stackgen.model import layout
from stackgen.model.flux_names import (
    chart_name,
    is_kustomization,
    is_load_balancer,
    is_release,
    kubeconfig_of,
    namespace_for,
    placement,
    release_name,
    topology_version,
    worker_pools,
)
from stackgen.model.inputs.documents import API_VERSION
from stackgen.model.output import RenderedAddon, RenderedCluster
from stackgen.model.plan import ClusterPlan, Object, identify
from stackgen.output.state.cluster_state import AddonState, ClusterState, Nested, Release


def state_of(rendered: RenderedCluster, plan: ClusterPlan | None) -> ClusterState:
    """Derives a cluster's state. Without the plan, as when the output is all there is, it is cautious."""
    addons = {name: addon_state(name, addon, plan) for name, addon in rendered.addons.items()}
    stacks = {
        name: {"release": choice.version, **({"channel": choice.channel} if choice.channel else {})}
        for name, choice in (plan.stacks.items() if plan else ())
        if choice.version
    }
    state = ClusterState(
        apiVersion=API_VERSION,
        root=_name(rendered.sync[-1]),
        stacks=stacks,
        addons=addons,
        files=sorted(rendered.files),
    )
    if rendered.link:
        state["link"] = _name(rendered.link)
    if rendered.spokes:
        state["spokes"] = _name(rendered.spokes)
    if plan and plan.uses:
        state["uses"] = plan.uses
    if plan and plan.waiting:
        state["waiting"] = plan.waiting
    return state


def _name(data: Object) -> str:
    return f"{data['metadata'].get('namespace') or ''}/{data['metadata']['name']}"


def _orphans(kustomization: Object) -> bool:
    spec = kustomization.get("spec") or {}
    policy = spec.get("deletionPolicy", "MirrorPrune")
    return bool(
        spec.get("suspend") or policy == "Orphan" or (policy == "MirrorPrune" and not spec.get("prune"))
    )


def addon_state(name: str, rendered: RenderedAddon, cluster: ClusterPlan | None) -> AddonState:
    """Returns what the guard remembers of one addon."""
    if cluster:
        plan = cluster.addons[name]
        key = "state", plan.depends_on, plan.after, plan.instance_of, *cluster.switches.get(name, ())
        facts = rendered.derive(key, lambda objects: _facts(name, objects, cluster))
    else:
        facts = _facts(name, rendered, None)
    return cast(AddonState, {"digest": rendered.digest, **facts})


def _facts(name: str, rendered: RenderedAddon, cluster: ClusterPlan | None) -> dict[str, Any]:
    kustomization = rendered.kustomization
    spec, annotations = kustomization["spec"], kustomization["metadata"].get("annotations", {})
    paused = layout.PAUSED in annotations
    objects = [resource.data for resource in rendered.applied]
    origin = f"{dig(spec, 'sourceRef', 'name')}:{spec['path']}"
    prunes = spec["prune"] or (paused and "deletionPolicy" in spec)  # a pause may only put that off
    applier = rendered.applier
    manifests = [resource.data for resource in rendered.applied if not resource.made]
    facts: dict[str, Any] = {
        "kustomization": _name(kustomization),
        "version": annotations.get(layout.VERSION),
        "protect": spec.get("deletionPolicy") == "Orphan",
        "orphan": _orphans(kustomization),
        "paused": paused,
        "serves": annotations.get(layout.SERVES),
        "remote": kubeconfig_of(kustomization),
        "appliedBy": _name(applier) if manifests and kubeconfig_of(applier) else None,
        "topologies": {_name(data): version for data in manifests if (version := topology_version(data))},
        "pools": {_name(data): worker_pools(data) for data in manifests if topology_version(data)},
        "origin": None if origin.endswith(f"/addons/{name}") else origin,
        "placement": placement(kustomization),
        "releases": {_name(data): _release(data, objects, paused) for data in objects if is_release(data)},
        "nested": {_name(data): _nested(data, paused) for data in objects if is_kustomization(data)},
        "objects": sorted("/".join(identify(data)) for data in manifests),
        "unpruned": sorted("/".join(identify(d)) for d in objects if not prunes or _is_exempt(d)),
        "balancers": sorted("/".join(identify(data)) for data in manifests if is_load_balancer(data)),
        "disabledBy": ["*"],
    }
    if cluster:
        plan = cluster.addons[name]
        facts |= {
            "protect": plan.spec.protect,
            "provides": sorted(plan.spec.provides),
            "dependsOn": list(plan.depends_on),
            "after": list(plan.after),
            "instanceOf": plan.instance_of,
            "permissions": sorted(plan.spec.permissions),
            "disabledBy": cluster.switches.get(name),
        }
        if plan.bundle and plan.bundle.needs_namespace:
            facts["namespace"] = plan.namespace
        made = [_name(x.data) for x in rendered.applied if x.made and is_release(x.data)]
        names = dict(zip(plan.releases, made, strict=False))
        for release, key in names.items():
            if release.local_chart:
                facts["releases"][key]["chart"] = release.local_chart.name
        facts["charts"] = {
            key: _chart(names[chart], rendered.versions[key], plan.chart_switches.get(key))
            for key, chart in plan.charts.items()
            if chart in names
        }
    return {key: value for key, value in facts.items() if value}


def _chart(release: str, version: str | None, switches: list[str] | None) -> Object:
    facts = {"release": release, "version": version, "disabledBy": switches}
    return {key: value for key, value in facts.items() if value}


def _is_exempt(data: Object) -> bool:
    return any(
        dig(data["metadata"], section, layout.PRUNE) == "disabled" for section in ("labels", "annotations")
    )


def _release(data: Object, neighbours: list[Object], paused: bool) -> Release:
    release = Release(
        name=release_name(data),
        targetNamespace=namespace_for(data, "targetNamespace"),
        storageNamespace=namespace_for(data, "storageNamespace"),
        chart=chart_name(data, neighbours),
    )
    if access := kubeconfig_of(data):
        release["remote"] = access
    if paused or dig(data, "spec", "suspend"):
        release["suspended"] = True
    if dig(data, "spec", "upgrade", "chartNameChangeStrategy") == "InPlaceUpdate":
        release["renamesChart"] = True
    return release


def _nested(data: Object, paused: bool) -> Nested:
    nested = Nested(placement=placement(data))
    if access := kubeconfig_of(data):
        nested["remote"] = access
    if paused or _orphans(data):
        nested["kept"] = True
    return nested
