"""The Flux source through which a cluster reads its output, and the paths in it."""

from __future__ import annotations

import re

from stackgen.base.errors import InputError
from stackgen.compiler.flux.context import FluxContext
from stackgen.compiler.flux.finish import finish_root
from stackgen.compiler.flux.kinds import flux_object, reference_to, secret
from stackgen.compiler.flux.sources import CHART_LAYER
from stackgen.model import layout
from stackgen.model.inputs.delivery import PATH_PART, Oci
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
    kind = "OCIRepository" if context.repository.oci else "GitRepository"
    return {"kind": kind, **reference_to(context.source, namespace)}


def build_fleet_source(context: FluxContext, name: str, namespace: str, folder: str) -> Object:
    """Return a source that holds one folder of the output."""
    repository, pattern = context.repository, re.sub(r"[*?\[\]]", r"\\\g<0>", folder)
    # The `ignore` also cancels Flux's default exclusions, which would drop images and archives.
    ignore = {"ignore": f"/*\n!/{pattern}/\n"}
    if repository.oci:
        spec = {**_in_registry(context, repository.oci, layout.LIVE_TAG), "interval": "1m", **ignore}
        built = flux_object("OCIRepository", name, namespace, spec, labels=_labels(context))
        return finish_root("source", built, context, None)
    own_branch = repository.branch_per_cluster and layout.branch_of(context.cluster)
    own = {"sparseCheckout": [folder], **ignore}
    spec = {
        "url": repository.url,
        "ref": {"branch": own_branch or repository.branch},
        "secretRef": secret(repository.secret_ref),
        "interval": "1m",
        **own,
    }
    built = flux_object("GitRepository", name, namespace, spec, labels=_labels(context))
    return finish_root("source", built, context, None if name == layout.ROOT else own)


def build_chart_artifact(
    context: FluxContext, name: str, namespace: str, version: str, folder: str
) -> Object:
    """Return the source of a chart from a stack, since Flux reads no chart from a folder of an artifact."""
    assert context.repository.oci
    spec = _in_registry(context, context.repository.oci, layout.chart_tag(version))
    own = {"ref": spec["ref"], "layerSelector": CHART_LAYER}
    spec |= {"interval": "10m", **own}
    metadata = {"labels": _labels(context), "annotations": {layout.CHART: in_repository(context, folder)}}
    return finish_root(
        "source", flux_object("OCIRepository", name, namespace, spec, **metadata), context, own
    )


def _in_registry(context: FluxContext, oci: Oci, tag: str) -> Object:
    if not re.fullmatch(PATH_PART, context.cluster.lower()):
        mark = context.root_override and context.root_override[1]
        hint = "give each dot and underscore a letter or a digit on both sides"
        raise InputError("a registry can't have a repository of this cluster's name", mark, hint)
    verify = oci.verify and {
        "provider": oci.verify.provider,
        "secretRef": secret(oci.verify.secret_ref),
        "matchOIDCIdentity": [each.model_dump() for each in oci.verify.identities],
    }
    return {
        "url": oci.url_of(context.cluster),
        "ref": {"tag": tag},
        "provider": oci.provider,
        "secretRef": secret(oci.secret_ref),
        "insecure": oci.insecure or None,
        "verify": verify and {key: value for key, value in verify.items() if value},
    }


def _labels(context: FluxContext) -> Object:
    return {layout.CLUSTER_LABEL: context.cluster, **context.labels}
