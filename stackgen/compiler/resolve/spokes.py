"""Where a hub finds a spoke, which of its Flux shards serves it, and what keeps it from deletion."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Sequence

from stackgen.base.errors import InputError
from stackgen.base.tree import as_text, locate
from stackgen.base.versions import parse_version
from stackgen.model.fleet import Cluster
from stackgen.model.flux_names import CLUSTER_API, is_cluster, topology_version
from stackgen.model.inputs.documents import FluxSettings, KubeconfigSecret
from stackgen.model.inputs.fields import check_namespace
from stackgen.model.inputs.validation import validate
from stackgen.model.layout import PRUNE
from stackgen.model.plan import AddonPlan, Spoke
from stackgen.yamlio.emit import emit


def spoke_of(cluster: Cluster, flux: FluxSettings) -> Spoke:
    """Returns how a hub reaches a spoke: its kubeconfig Secret, shard and service account.

    `flux` holds the hub's settings.
    """
    assert cluster.hub
    secret = validate(KubeconfigSecret, cluster.document.get("kubeconfig") or {})
    namespace = secret.namespace or as_text(cluster.facts.get("namespace") or flux.namespace)
    try:
        check_namespace(namespace)
    except InputError as error:
        raise error.at(locate(cluster.document, "facts", "namespace")) from None
    name = secret.name or f"{cluster.name}-kubeconfig"
    shard = shard_of(cluster.name, flux.shards)
    return Spoke(cluster.name, cluster.hub, namespace, name, secret.key, shard, flux.service_account)


def shard_of(name: str, shards: Sequence[str]) -> str | None:
    """Returns the shard that serves a spoke, or None if there are no shards.

    It uses rendezvous hashing: adding or removing a shard moves only the spokes that it gains or loses.
    """
    return max(shards, key=lambda shard: hashlib.sha256(f"{shard}/{name}".encode()).digest(), default=None)


def protect_clusters(addon: AddonPlan) -> None:
    """Protects an addon that holds a Cluster API `Cluster`, and turns pruning off for that object.

    Deleting a `Cluster` destroys its machines, so Flux must never do that.
    """
    if addon.bundle and any(is_cluster(resource.data) for resource in addon.bundle.objects):
        addon.spec = addon.spec.model_copy(update={"protect": True})
        metadata = {"name": "any", "annotations": {PRUNE: "disabled"}}
        patch = emit({"apiVersion": "v1", "kind": "Any", "metadata": metadata})
        addon.patches.append({"patch": patch, "target": {"group": CLUSTER_API, "kind": "Cluster"}})


def made_version(spoke: str, addons: Iterable[AddonPlan]) -> str | None:
    """Returns the Kubernetes version that a spoke's addons ask of Cluster API, if they make the spoke.

    Its Cluster is the one of its name, or else the only one.
    """
    versions = {
        resource.data["metadata"]["name"]: version.removeprefix("v")
        for addon in addons
        if addon.bundle and addon.spec.target == "hub"
        for resource in addon.bundle.objects
        if (version := topology_version(resource.data)) and parse_version(version)
    }
    return next(iter(versions.values())) if len(versions) == 1 else versions.get(spoke)
