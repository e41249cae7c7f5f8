"""The Flux source through which a cluster reads its output, and the paths in it."""

from __future__ import annotations

import re

from stackgen.compiler.flux.context import FluxContext
from stackgen.compiler.flux.finish import finish_root
from stackgen.compiler.flux.kinds import flux_object, reference_to, secret
from stackgen.model import layout
from stackgen.model.plan import Object


def cluster_folder(context: FluxContext) -> str:
    """Return the path of the cluster's output from the top of the repository."""
    folder = layout.folder_of(context.cluster, context.spoke.hub if context.spoke else None)
    return f"{context.repository.path}/{folder}".removeprefix("./")


def in_repository(context: FluxContext, path: str) -> str:
    """Return a path in the cluster's output as a Kustomization's or a chart's `path` names it."""
    return f"./{cluster_folder(context)}/{path}"


def fleet_source_ref(context: FluxContext, namespace: str) -> Object:
    """Return the `sourceRef` by which an object in `namespace` reads the cluster's output."""
    return {"kind": "GitRepository", **reference_to(context.source, namespace)}


def build_fleet_source(context: FluxContext, name: str, namespace: str, folder: str) -> Object:
    """Return a GitRepository that holds one folder of the output."""
    repository = context.repository
    own_branch = repository.branch_per_cluster and layout.branch_of(context.cluster)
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
    labels = {layout.CLUSTER_LABEL: context.cluster, **context.labels}
    built = flux_object("GitRepository", name, namespace, spec, labels=labels)
    return finish_root("source", built, context, None if name == layout.ROOT else own)
