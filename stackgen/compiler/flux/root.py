"""What ties a cluster to git, and a spoke to its hub."""

from __future__ import annotations

import re

from stackgen.base.tree import derive
from stackgen.compiler.flux.context import FluxContext
from stackgen.compiler.flux.finish import check_lockdown, with_spec
from stackgen.compiler.flux.kinds import flux_object, reference, secret
from stackgen.compiler.flux.paths import cluster_folder, in_repository
from stackgen.compiler.flux.schema import conform
from stackgen.model import layout
from stackgen.model.plan import Object

_PERIODS = {"interval": "10m", "retryInterval": "1m", "timeout": "5m"}


def build_sync(site: FluxContext) -> list[Object]:
    """The GitRepository and the root Kustomization.

    A spoke has its own pair, so that each of its Kustomizations unpacks its folder, not the whole hub's.
    """
    cluster = site.cluster
    namespace = site.namespace if cluster.lockdown else cluster.flux_namespace
    source = build_fleet_source(site, site.name(layout.ROOT), namespace, cluster_folder(cluster))
    own = {"sourceRef": reference(source, namespace), "path": in_repository(cluster, layout.ROOT_FOLDER)}
    spec = {**own, **site.access(namespace), "prune": True, "deletionPolicy": "Orphan", **_PERIODS}
    root = flux_object("Kustomization", site.name(layout.ROOT), namespace, spec, labels=_labels(site))
    # What a spoke's root leaves behind would go on failing on the hub, where no one looks for it.
    fixed = {**own, "deletionPolicy": "Delete"} if site.spoke else None
    return [source, _finish("kustomization", root, site, fixed)]


def build_fleet_source(site: FluxContext, name: str, namespace: str, folder: str) -> Object:
    """A GitRepository with one folder of the output."""
    repository = site.cluster.repository
    own_branch = repository.branch_per_cluster and layout.branch_of(site.cluster.cluster.name)
    pattern = re.sub(r"[*?\[\]]", r"\\\g<0>", folder)
    # The `ignore` also cancels Flux's default exclusions, which would drop images and archives.
    own = {"sparseCheckout": [folder], "ignore": f"/*\n!/{pattern}/\n"}
    spec = {
        "url": repository.url,
        "ref": {"branch": own_branch or repository.branch},
        "secretRef": secret(repository.secret_ref),
        "interval": "1m",
        **own,
    }
    built = flux_object("GitRepository", name, namespace, spec, labels=_labels(site))
    return _finish("source", built, site, None if name == layout.ROOT else own)


def build_spokes(site: FluxContext) -> Object:
    """On a hub. Flux finds each spoke's sync.yaml by itself, so adding a spoke changes no file of the hub."""
    source, root = site.sync
    namespace = root["metadata"]["namespace"]
    spec = {
        "sourceRef": reference(source, namespace),
        "path": in_repository(site.cluster, layout.SPOKES_FOLDER),
        "dependsOn": [reference(root, namespace, kind=False)],
        "serviceAccountName": root["spec"].get("serviceAccountName"),
        "prune": True,
        **_PERIODS,
    }
    return flux_object("Kustomization", layout.SPOKES, namespace, spec, labels=_labels(site, "spokes"))


def build_link(site: FluxContext) -> Object:
    """It makes the spoke's Namespaces, and never waits: its failure is what shows that the spoke is down."""
    spec = {
        "sourceRef": reference(site.sync[0], site.namespace),
        "path": in_repository(site.cluster, layout.LINK_FOLDER),
        **site.access(site.namespace, remote=True),
        "prune": True,
        "deletionPolicy": "Orphan",
        "interval": "1m",
        "retryInterval": "1m",
        "timeout": "30s",
    }
    uses = {layout.USES: " ".join(site.cluster.uses)} if site.cluster.uses else {}
    name, labels = site.name(layout.LINK), _labels(site, "link")
    built = flux_object("Kustomization", name, site.namespace, spec, labels=labels, annotations=uses)
    return _finish("link", built, site, {"path": spec["path"]})


def build_connectivity_probe(site: FluxContext) -> Object:
    """So that the link has something to apply, even if there is no Namespace to make."""
    assert site.spoke
    return {
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"name": layout.LINK, "namespace": "kube-system"},
        "data": {"cluster": site.spoke.name, "hub": site.spoke.hub},
    }


def _labels(site: FluxContext, role: str | None = None) -> Object:
    return {
        layout.CLUSTER_LABEL: site.cluster.cluster.name,
        **site.labels,
        **({layout.ROLE_LABEL: role} if role else {}),
    }


def _finish(key: str, built: Object, site: FluxContext, fixed: Object | None) -> Object:
    """`flux.root` is written for sync.yaml. Others take it too, but keep their name and what is `fixed`."""
    cluster = site.cluster
    result = cluster.root_override(key, built)
    if fixed is not None and result is not built:
        place = {field: built["metadata"][field] for field in ("name", "namespace")}
        result = derive({**result, "metadata": {**result["metadata"], **place}}, result)
    result = conform(
        with_spec(result, **fixed) if fixed else result, cluster.flux_version, cluster.cluster.layer.mark
    )
    if cluster.lockdown:
        check_lockdown(result, cluster.cluster.layer.mark)
    return result
