"""What the addons of one cluster do to each other: shared objects, and CRDs that come too late."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from stackgen.deep.content.contents import (
    Cluster,
    Item,
    Kind,
    Remark,
    cluster_scoped_kinds,
    defined_kind,
)
from stackgen.deep.content.fates import is_kept
from stackgen.model.plan import Identity

_PLACES = {"manifests": "manifests", "chart": "chart", "crds": "chart", "source": "source"}


def shared_objects(cluster: Cluster) -> Iterator[tuple[str, Remark]]:
    """Yields an addon and a remark for each object that two addons, charts or sources both make."""
    scoped = cluster_scoped_kinds(cluster)
    owners: dict[Identity, tuple[str, Item]] = {}
    for addon, contents in sorted(cluster.items()):
        for item in contents.items:
            if item.remote or item.is_hook or not item.data["metadata"]["name"]:
                continue
            identity = item.identity(scoped)
            first, other = owners.setdefault(identity, (addon, item))
            if (first, other.owner) == (addon, item.owner):
                continue
            message = (
                f"{identity} is made by both the {_PLACES[item.via]} of '{addon}' "
                f"and the {_PLACES[other.via]} of '{first}'"
            )
            # Helm never deletes what is in crds/, so equal copies do no harm until one is upgraded.
            harmless = item.via == other.via == "crds" and item.data == other.data
            hint = "they would overwrite each other's; switch one off in its values, or rename it"
            yield addon, Remark(message, hint, warning=harmless)


def own_namespaces(cluster: Cluster, roots: Sequence[str]) -> Iterator[tuple[str, Remark]]:
    """Yields an addon and a remark for each of the root's Namespaces that a chart makes, and may delete."""
    hint = "switch it off in the chart's values, or patch `helm.sh/resource-policy: keep` onto it"
    for addon, contents in cluster.items():
        for item in contents.items:
            name = item.data["metadata"]["name"]
            if item.kind == ("", "Namespace") and name in roots and item.via == "chart" and not item.remote:
                message = (
                    f"Namespace {name} is made by both the root and the chart of '{addon}', "
                    "so Helm would delete it with all that is in it"
                )
                if item.is_hook or not is_kept(item):
                    yield addon, Remark(message, hint, warning=True)


def late_crds(cluster: Cluster, waits_for: Mapping[str, Sequence[str]]) -> Iterator[tuple[str, Remark]]:
    """Yields an addon and a remark for each kind that is applied before its CRD can be there.

    A kind that no addon defines is taken to be in the cluster already, as Flux's own are.
    """
    providers: dict[Kind, list[tuple[str, Item]]] = {}
    for addon, contents in sorted(cluster.items()):
        for crd in contents.crds:
            providers.setdefault(defined_kind(crd.data), []).append((addon, crd))
    for addon, contents in cluster.items():
        said: set[tuple[Kind, str]] = set()
        for item in contents.items:
            found = providers.get(item.kind)
            if not found or item.remote or item.kind[0].endswith(".toolkit.fluxcd.io"):
                continue
            if (item.kind, item.owner) in said or any(
                name in waits_for[addon] or (name == addon and _in_time(crd, item)) for name, crd in found
            ):
                continue
            said.add((item.kind, item.owner))
            yield addon, _late(addon, item, *next((f for f in found if f[0] == addon), found[0]))


def _in_time(crd: Item, user: Item) -> bool:
    """Tells whether a CRD is applied before an object of the same addon that needs it.

    Flux applies a Kustomization's CRDs first, and Helm those in crds/.
    """
    if user.via == "manifests":
        return crd.via == "manifests"
    return crd.via != "chart" or crd.owner != user.owner or user.is_hook or crd.is_hook


def _late(addon: str, user: Item, provider: str, crd: Item) -> Remark:
    subject = f"{user.data['kind']} {user.data['metadata']['name']}"
    if provider != addon:
        return Remark(
            f"{subject} needs a CRD from '{provider}', which '{addon}' doesn't depend on",
            f"add {provider} to dependsOn",
            ("dependsOn",),
        )
    if user.via == "manifests":
        return Remark(
            f"{subject} needs a CRD from its own addon's {_PLACES[crd.via]}, so Flux can apply neither",
            f"move it to a second addon with dependsOn: [{addon}]",
            ("manifests",),
        )
    return Remark(
        f"{subject} needs a CRD from the same chart's templates, so Helm can't install the chart",
        "install the CRDs from another addon, or move the object to one",
        ("chart",),
    )
