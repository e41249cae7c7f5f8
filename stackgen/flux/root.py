"""What ties a cluster to git: `sync.yaml`, and the Namespaces that the root owns."""

from __future__ import annotations

import re
from functools import lru_cache

from stackgen.errors import Problems
from stackgen.flux.kinds import flux_object, reference, secret
from stackgen.flux.paths import cluster_folder, in_repository
from stackgen.flux.schema import conform
from stackgen.model import layout
from stackgen.model.output import RenderedAddon
from stackgen.model.plan import AddonPlan, ClusterPlan, Object
from stackgen.model.tree import Map

_BUILT_IN = ("default", "kube-node-lease", "kube-public", "kube-system")


def build_sync(cluster: ClusterPlan) -> list[Object]:
    """The GitRepository and the root Kustomization."""
    repository, folder = cluster.repository, cluster_folder(cluster)

    def finish(key: str, kind: str, spec: Object) -> Object:
        labels = {layout.CLUSTER_LABEL: cluster.cluster.name}
        built = flux_object(kind, layout.ROOT, cluster.flux_namespace, spec, labels=labels)
        return conform(cluster.root_override(key, built), cluster.flux_version, cluster.cluster.layer.mark)

    pattern = re.sub(r"[*?\[\]]", r"\\\g<0>", folder)
    source = finish(
        "source",
        "GitRepository",
        {
            "url": cluster.mirrors.source(repository.url),
            "ref": {"branch": repository.branch},
            "secretRef": secret(repository.secret_ref),
            "sparseCheckout": [folder],
            # This also cancels Flux's default exclusions, which would drop images and archives.
            "ignore": f"/*\n!/{pattern}/\n",
            "interval": "1m",
        },
    )
    root = finish(
        "kustomization",
        "Kustomization",
        {
            "sourceRef": reference(source, cluster.flux_namespace),
            "path": in_repository(cluster, layout.ROOT_FOLDER),
            "prune": True,
            "deletionPolicy": "Orphan",
            "interval": "10m",
            "retryInterval": "1m",
            "timeout": "5m",
        },
    )
    return [source, root]


def build_namespaces(
    cluster: ClusterPlan, rendered: dict[str, RenderedAddon], problems: Problems
) -> list[Object]:
    addons = [cluster.addons[name] for name in rendered]
    held = {
        resource.data["metadata"]["name"]
        for addon in addons
        for resource in rendered[addon.name].applied
        if resource.data["kind"] == "Namespace"
    }
    left_out = {*_BUILT_IN, cluster.flux_namespace, *held}
    namespaces: dict[str, Object] = {}
    authors: dict[tuple[str, str, str], AddonPlan] = {}
    for addon in addons:
        homes = [data["metadata"]["namespace"] for data in rendered[addon.name].made[-1:] if addon.spec.chart]
        names = [name for name in (addon.spec.namespace, *homes) if name]
        for name in set(names) - left_out:
            namespaces.setdefault(name, {})
        if not addon.spec.namespace_metadata:
            continue
        if names[0] in left_out:
            message = f"namespaceMetadata is not applied, because stackgen doesn't own Namespace {names[0]}"
            problems.warn(
                message, addon.at("namespaceMetadata"), "set it where the Namespace is made", addon.name
            )
            continue
        for section, entries in addon.spec.namespace_metadata.model_dump().items():
            for key, value in entries.items():
                first = authors.setdefault((names[0], section, key), addon)
                if namespaces[names[0]].setdefault(section, {}).setdefault(key, value) != value:
                    path = ("namespaceMetadata", section, key)
                    message = f"'{first.name}' ({first.at(*path)}) gives Namespace {names[0]} another {key}"
                    problems.error(message, addon.at(*path), "make the two agree", addon.name)
    return [
        _namespace(name, namespaces[name]) if namespaces[name] else _bare_namespace(name)
        for name in sorted(namespaces)
    ]


def _namespace(name: str, metadata: Object) -> Object:
    annotations = {**metadata.get("annotations", {}), layout.PRUNE: "disabled"}
    return {
        "apiVersion": "v1",
        "kind": "Namespace",
        "metadata": {**metadata, "name": name, "annotations": annotations},
    }


@lru_cache(maxsize=1024)
def _bare_namespace(name: str) -> Object:
    return Map(_namespace(name, {}))
