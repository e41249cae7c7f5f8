"""What ties a cluster to git, and a spoke to its hub."""

from __future__ import annotations

from stackgen.compiler.flux.context import FluxContext
from stackgen.compiler.flux.finish import finish_root
from stackgen.compiler.flux.fleet_source import (
    build_fleet_source,
    cluster_folder,
    fleet_source_ref,
    in_repository,
)
from stackgen.compiler.flux.kinds import flux_object, reference, reference_to
from stackgen.model import layout
from stackgen.model.plan import Object

_PERIODS = {"interval": "10m", "retryInterval": "1m", "timeout": "5m"}


def build_sync(context: FluxContext) -> list[Object]:
    """Return the source and the root Kustomization.

    A spoke has its own pair, so that each of its Kustomizations unpacks its folder, not the whole hub's.
    """
    namespace = context.namespace if context.lockdown else context.flux_namespace
    source = build_fleet_source(context, context.name(layout.ROOT), namespace, cluster_folder(context))
    own = {"sourceRef": reference(source, namespace), "path": in_repository(context, layout.ROOT_FOLDER)}
    spec = {**own, **context.access(namespace), "prune": True, "deletionPolicy": "Orphan", **_PERIODS}
    root = flux_object("Kustomization", context.name(layout.ROOT), namespace, spec, labels=_labels(context))
    # What a spoke's root leaves behind would go on failing on the hub, where no one looks for it.
    fixed = {**own, "deletionPolicy": "Delete"} if context.spoke else None
    return [source, finish_root("kustomization", root, context, fixed)]


def build_spokes(context: FluxContext, root: Object) -> Object:
    """Return a hub's Kustomization that applies each spoke's sync.yaml.

    Flux finds those files by itself, so adding a spoke changes no file of the hub.
    """
    namespace = root["metadata"]["namespace"]
    spec = {
        "sourceRef": fleet_source_ref(context, namespace),
        "path": in_repository(context, layout.SPOKES_FOLDER),
        "dependsOn": [reference_to(context.root, namespace)],
        "serviceAccountName": root["spec"].get("serviceAccountName"),
        "prune": True,
        **_PERIODS,
    }
    return flux_object("Kustomization", layout.SPOKES, namespace, spec, labels=_labels(context, "spokes"))


def build_link(context: FluxContext, releases: list[str]) -> Object:
    """Return the Kustomization that makes a spoke's Namespaces. It names the `releases` that the hub serves.

    It never waits for health, so its failure shows that the spoke is down.
    """
    spec = {
        "sourceRef": fleet_source_ref(context, context.namespace),
        "path": in_repository(context, layout.LINK_FOLDER),
        **context.access(context.namespace, remote=True),
        "prune": True,
        "deletionPolicy": "Orphan",
        "interval": "1m",
        "retryInterval": "1m",
        "timeout": "30s",
    }
    uses = {layout.USES: " ".join(releases)} if releases else {}
    name, labels = context.name(layout.LINK), _labels(context, "link")
    built = flux_object("Kustomization", name, context.namespace, spec, labels=labels, annotations=uses)
    return finish_root("link", built, context, {"path": spec["path"]})


def build_connectivity_probe(context: FluxContext) -> Object:
    """Return a ConfigMap that gives the link something to apply, even if there is no Namespace to make."""
    assert context.spoke
    return {
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"name": layout.LINK, "namespace": "kube-system"},
        "data": {"cluster": context.spoke.name, "hub": context.spoke.hub},
    }


def _labels(context: FluxContext, role: str | None = None) -> Object:
    return {
        layout.CLUSTER_LABEL: context.cluster,
        **context.labels,
        **({layout.ROLE_LABEL: role} if role else {}),
    }
