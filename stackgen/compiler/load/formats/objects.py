"""The conversion of Cluster API, OCM and ClusterProfile objects to Cluster documents."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import Any
from urllib.parse import urlsplit

from stackgen.base.errors import InputError, Mark
from stackgen.base.tree import Map, derive, dig, locate
from stackgen.compiler.load.formats import kinds
from stackgen.compiler.load.formats.placed import (
    Placed,
    as_data,
    at,
    first_known,
    items_at,
    known,
    placed_map,
    text_at,
)

Facts = dict[str, Placed]


def list_items(data: Any) -> list[Any] | None:
    """Returns the items of a `List`, or None for another object.

    The API server leaves the kind out of a typed list's items, so it is filled in.
    """
    kind = dig(data, "kind")
    if not isinstance(kind, str) or not kind.endswith("List") or "items" not in data:
        return None
    shared = {} if kind == "List" else {"apiVersion": data.get("apiVersion"), "kind": kind[: -len("List")]}
    items = (item for item in items_at(data, "items") if isinstance(item, Map))
    return [derive({**shared, **item}, item) if shared else item for item in items]


def check_kind(data: Map) -> None:
    """Raises if an object's kind is a misspelling of one that describes a cluster.

    Other objects are passed over, so such a slip would lose a cluster without a word.
    """
    given = kinds.identity(data)
    for kind in kinds.KINDS.values():
        if given.group == kind.group and given.kind.strip(" .").lower() == kind.kind.lower():
            raise InputError(f"unknown kind '{given.kind}'", locate(data, "kind"), f"write '{kind.kind}'")


class Related:
    """The objects that a Cluster API cluster may refer to."""

    def __init__(self, objects: Iterable[Any]) -> None:
        self._objects = objects

    @cached_property
    def _by_identity(self) -> dict[kinds.Identity, list[Map]]:
        found: dict[kinds.Identity, list[Map]] = {}
        for data in self._objects:
            found.setdefault(_applied(kinds.identity(data)), []).append(data)
        return found

    def find(self, cluster: Map, field: str) -> Map | None:
        """Returns the object that the cluster's `field` refers to, preferring one in the same file."""
        wanted = kinds.referred_to(cluster, field)
        found = self._by_identity.get(_applied(wanted), []) if wanted else []
        found = [data for data in found if _mark(data).file == _mark(cluster).file] or found
        if len(found) > 1:
            hint = f"the other one is at {_mark(found[0])}; keep one"
            raise InputError(f"the {field} of this cluster is defined twice", _mark(found[1]), hint)
        return as_data(found[0]) if found else None


def _applied(identity: kinds.Identity) -> kinds.Identity:
    return identity._replace(namespace=identity.namespace or "default")


def _mark(data: Map) -> Mark:
    return data.mark or Mark("")


def cluster_parts(written: Map, related: Related) -> list[Map]:
    """Converts a cluster's object, and those that it refers to, to a Cluster document each.

    Where they disagree, the last one wins.
    """
    data = as_data(written)
    source = kinds.source_of(data)
    assert source
    kind, mark = kinds.KINDS[source], _mark(data)
    if data["apiVersion"].rpartition("/")[2] not in kind.versions:
        hint = f"export it as {kind.group}/{kind.versions[0]}"
        raise InputError(f"stackgen can't read {data['apiVersion']}", locate(data, "apiVersion"), hint)
    name = text_at(data, "metadata", "name")
    if not name.value:
        raise InputError(f"this {kind.kind} has no name", name.mark, "add metadata.name")
    parts = []
    for other, facts in _related_facts(data, related) if source == "capi" else ():
        parts.append(_document(Placed(name.value, other.mark), facts, {}, _mark(other)))
    settings = {
        "labels": _labels(data),
        "hub": text_at(data, "metadata", "annotations", kinds.HUB),
        "context": text_at(data, "metadata", "annotations", kinds.CONTEXT),
    }
    facts = {"namespace": text_at(data, "metadata", "namespace"), **_FACTS[source](data)}
    return [*parts, _document(name, facts, settings, mark)]


def _document(name: Placed, facts: Facts, settings: Facts, mark: Mark) -> Map:
    version, where = facts.get("version", Placed(None, None))
    keys = {
        "kind": Placed("Cluster", mark),
        "name": name,
        "kubernetes": Placed(version and version.removeprefix("v"), where),
        **settings,
        "facts": known(facts, mark),
    }
    return known(keys, mark).value  # type: ignore[no-any-return]


def _labels(data: Map) -> Placed:
    labels, mark = at(data, "metadata", "labels")
    if not isinstance(labels, Map):
        return Placed(labels, mark)  # validation says what is wrong with it
    texts = {key: text_at(labels, key) for key in labels}
    return Placed(placed_map({k: Placed(v or "", m) for k, (v, m) in texts.items()}, _mark(labels)), mark)


def _capi(data: Map) -> Facts:
    network, topology = ("spec", "clusterNetwork"), ("spec", "topology")
    initialized = first_known(
        at(data, "status", "initialization", "controlPlaneInitialized"),
        at(data, "status", "controlPlaneReady"),
    )
    reference = {key: text_at(data, "spec", "infrastructureRef", key) for key in ("kind", "name")}
    return {
        "version": text_at(data, *topology, "version"),
        "podCIDRs": at(data, *network, "pods", "cidrBlocks"),
        "serviceCIDRs": at(data, *network, "services", "cidrBlocks"),
        "serviceDomain": text_at(data, *network, "serviceDomain"),
        "endpoint": _control_plane_endpoint(data),
        "infrastructure": known(reference, _mark(data)),
        "class": first_known(text_at(data, *topology, "classRef", "name"), text_at(data, *topology, "class")),
        "classNamespace": first_known(
            text_at(data, *topology, "classRef", "namespace"), text_at(data, *topology, "classNamespace")
        ),
        "variables": _by_name(data, at, *topology, "variables"),
        "controlPlaneReady": Placed(initialized.value is True or None, initialized.mark),
    }


def _related_facts(cluster: Map, related: Related) -> Iterator[tuple[Map, Facts]]:
    if data := related.find(cluster, "controlPlaneRef"):
        yield data, {"version": text_at(data, "spec", "version")}
    if data := related.find(cluster, "infrastructureRef"):
        spec = known({"spec": at(data, "spec")}, _mark(data))
        yield data, {"infrastructure": spec, "endpoint": _control_plane_endpoint(data)}


def _ocm(data: Map) -> Facts:
    claims = _by_name(data, text_at, "status", "clusterClaims")
    urls = [text_at(entry, "url") for entry in items_at(data, "spec", "managedClusterClientConfigs")]
    return {
        "version": text_at(data, "status", "version", "kubernetes"),
        "endpoint": _url_endpoint(first_known(*urls)),
        "claims": claims,
    }


def _profile(data: Map) -> Facts:
    providers = items_at(data, "status", "accessProviders") + items_at(data, "status", "credentialProviders")
    return {
        "version": text_at(data, "status", "version", "kubernetes"),
        "endpoint": _url_endpoint(first_known(*(text_at(each, "cluster", "server") for each in providers))),
        "displayName": text_at(data, "spec", "displayName"),
        "properties": _by_name(data, text_at, "status", "properties"),
    }


_FACTS = {"capi": _capi, "ocm": _ocm, "clusterprofile": _profile}


def _by_name(data: Map, read: Callable[[Any, str], Placed], *path: str) -> Placed:
    """Converts the list of `{name, value}` at `path` to a map."""
    named = {text_at(entry, "name").value: read(entry, "value") for entry in items_at(data, *path)}
    given = {name: value for name, value in named.items() if name and value.value is not None}
    mark = locate(data, *path) or _mark(data)
    return Placed(placed_map(given, mark), mark)


def _control_plane_endpoint(data: Map) -> Placed:
    """Returns the `controlPlaneEndpoint` as host, port and URL, or no value while it has no host.

    Until a provider fills it in, v1beta1 has an empty host and port 0.
    """
    host, mark = text_at(data, "spec", "controlPlaneEndpoint", "host")
    port = dig(data, "spec", "controlPlaneEndpoint", "port") or None
    if not host or not mark:
        return Placed(None, mark)
    if "://" in host:  # as EKS reports it
        return _url_endpoint(Placed(host, mark), port)
    address = f"[{host}]" if ":" in host else host
    return _endpoint(host, port, f"https://{address}:{port}" if port else f"https://{address}", mark)


def _url_endpoint(given: Placed, default_port: int | None = None) -> Placed:
    url, mark = given
    if not url or not mark:
        return Placed(None, mark)
    try:
        parts = urlsplit(url if "://" in url else f"https://{url}")
        port = parts.port or default_port or (80 if parts.scheme == "http" else 443)
    except ValueError:
        raise InputError("this is not a URL", mark, "write it like https://api.example.com:6443") from None
    if not parts.hostname:
        return Placed(None, mark)
    return _endpoint(
        parts.hostname, port, f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}", mark
    )


def _endpoint(host: str, port: Any, url: str, mark: Mark) -> Placed:
    return known({"host": Placed(host, mark), "port": Placed(port, mark), "url": Placed(url, mark)}, mark)
