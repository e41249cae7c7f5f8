"""Live objects, cut down to the fields that may be committed and that hold still between imports."""

from __future__ import annotations

import base64
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar

from stackgen.base.errors import InputError
from stackgen.base.tree import ABSENT, dig
from stackgen.compiler.load.formats import kinds
from stackgen.compiler.load.formats.credentials import screened
from stackgen.compiler.load.formats.placed import items_at
from stackgen.model.inputs.fields import check_name
from stackgen.model.layout import DIGEST

Object = dict[str, Any]

SOURCES = (*kinds.KINDS, "argocd", "kubeconfig", "terraform")
"""The sources of clusters, the most detailed first. Where several know a cluster, the first is kept."""

ARGO_LABEL = "argocd.argoproj.io/secret-type"
REFERENCES = ("controlPlaneRef", "infrastructureRef")
_FIELDS = {
    "capi": (
        "spec.clusterNetwork.pods.cidrBlocks",
        "spec.clusterNetwork.services.cidrBlocks",
        "spec.clusterNetwork.serviceDomain",
        "spec.controlPlaneEndpoint.host",
        "spec.controlPlaneEndpoint.port",
        *(
            f"spec.{reference}.{key}"
            for reference in REFERENCES
            for key in ("apiVersion", "apiGroup", "kind", "name", "namespace")
        ),
        *(f"spec.topology.{key}" for key in ("version", "class", "classNamespace")),
        *(f"spec.topology.classRef.{key}" for key in ("name", "namespace")),
        "status.controlPlaneReady",
        "status.initialization.controlPlaneInitialized",
    ),
    "ocm": ("status.version.kubernetes",),
    "clusterprofile": ("status.version.kubernetes", "spec.displayName", "spec.clusterManager.name"),
}
_CONTROLLERS_LABEL = re.compile(
    r"(?:kustomize\.toolkit\.fluxcd\.io|topology\.cluster\.x-k8s\.io)/|cluster\.x-k8s\.io/cluster-name$"
)
_SECRET_LABEL = re.compile("(?:token|password|api-?key)$", re.I)


@dataclass
class Record:
    """One cluster in a snapshot."""

    HUB_PATH: ClassVar[tuple[str, ...]] = ("metadata", "annotations", kinds.HUB)

    data: Object
    related: dict[kinds.Identity, Object] = field(default_factory=dict)
    withheld: list[str] = field(default_factory=list)  # what may be a credential
    unasked: list[str] = field(default_factory=list)  # topology variables
    rendered: bool = False  # the live object came from stackgen's output

    @property
    def name(self) -> str:
        return kinds.identity(self.data).name

    @property
    def source(self) -> str:
        """Returns which of SOURCES the cluster was imported from."""
        marked = self.annotation(kinds.SOURCE)
        return marked if marked in SOURCES else kinds.source_of(self.data) or ""

    @property
    def labels(self) -> dict[str, str]:
        return dig(self.data, "metadata", "labels") or {}

    @property
    def hub(self) -> Any:
        return dig(self.data, *self.HUB_PATH)

    def annotation(self, key: str) -> Any:
        return dig(self.data, "metadata", "annotations", key)

    def put(self, value: Any, *path: str) -> None:
        """Sets the value at `path`, unless it is null, false or empty."""
        if value not in (None, False, "", [], {}):
            node = self.data
            for step in path[:-1]:
                node = node.setdefault(step, {})
            node[path[-1]] = value


class DocumentRecord(Record):
    """A cluster from Terraform, which is kept as a Cluster document, since its facts have no fixed shape."""

    HUB_PATH = ("hub",)

    @property
    def name(self) -> str:
        return str(self.data.get("name"))

    @property
    def source(self) -> str:
        return "terraform"

    @property
    def labels(self) -> dict[str, str]:
        return self.data.get("labels") or {}


def from_object(
    live: Object, related: Mapping[kinds.Identity, Object], takes_variable: Callable[[str], bool]
) -> Record:
    """Reduces a live Cluster API, OCM or ClusterProfile object to the fields that may be committed."""
    source = kinds.source_of(live)
    assert source
    record = Record(_head(live), rendered=bool(dig(live, "metadata", "annotations", DIGEST)))
    _copy_labels(live, record)
    for path in (
        *(path.split(".") for path in _FIELDS[source]),
        *(("metadata", "annotations", key) for key in (kinds.HUB, kinds.CONTEXT)),
    ):
        record.put(dig(live, *path), *path)
    if source == "capi":
        variables = items_at(live, "spec", "topology", "variables")
        record.unasked = [name for each in variables if not takes_variable(name := each["name"])]
        asked = [each for each in variables if each["name"] not in record.unasked]
        record.put(_pairs(asked, "variables", record), "spec", "topology", "variables")
        _copy_related(live, related, record)
    elif source == "ocm":
        urls = (_address(dig(each, "url")) for each in items_at(live, "spec", "managedClusterClientConfigs"))
        record.put([{"url": url} for url in urls if url], "spec", "managedClusterClientConfigs")
        record.put(
            _pairs(items_at(live, "status", "clusterClaims"), "claims", record), "status", "clusterClaims"
        )
    else:
        providers = items_at(live, "status", "accessProviders") or items_at(
            live, "status", "credentialProviders"
        )
        _put_servers({each["name"]: dig(each, "cluster", "server") for each in providers}, record)
        record.put(
            _pairs(items_at(live, "status", "properties"), "properties", record), "status", "properties"
        )
    return record


def drop_echoed_labels(record: Record, before: Record | None, written: Mapping[str, str] | None) -> None:
    """Takes from a rendered object's record the labels that would go round in a circle.

    Those are Flux's and Cluster API's own, and all that the inventory may have put there. `written` are the
    labels of the cluster's own document, if it has one; then only labels that were imported `before` stay.
    """
    labels = record.labels
    if written is not None:
        labels = {
            key: value for key, value in (before.labels if before else {}).items() if key not in written
        }
    record.data["metadata"].pop("labels", None)
    record.put({k: v for k, v in labels.items() if not _CONTROLLERS_LABEL.match(k)}, "metadata", "labels")


def from_argo_secret(secret: Object) -> Record:
    """Returns the record of the cluster that an Argo CD Secret describes.

    Its `config` holds the credentials, and an annotation may hold a copy of it. Neither is read.
    """

    def text(key: str) -> str:
        return base64.b64decode(dig(secret, "data", key) or "").decode(errors="replace").strip()

    name = text("name")
    record = _profile(name if name and "://" not in name else secret["metadata"]["name"], "argocd")
    record.put(secret["metadata"]["namespace"], "metadata", "namespace")
    _copy_labels(secret, record)
    _put_servers({"argocd": text("server")}, record)
    record.put(record.labels.get("argocd.argoproj.io/kubernetes-version"), "status", "version", "kubernetes")
    properties = [{"name": key, "value": text(key)} for key in ("namespaces", "project") if text(key)]
    record.put(_pairs(properties, "properties", record), "status", "properties")
    return record


def from_context(name: str, server: Any) -> Record:
    """Returns the record of the cluster behind a kubeconfig's context."""
    record = _profile(name, "kubeconfig")
    record.put(name != record.name and name, "metadata", "annotations", kinds.CONTEXT)
    _put_servers({"kubeconfig": server}, record)
    return record


def cluster_name(text: str) -> str:
    """Makes a valid cluster name of what tools call `admin@prod` or `arn:aws:eks:…:cluster/prod`."""
    if text.startswith("arn:"):
        text = text.rpartition("/")[2]
    name = re.sub(r"[^A-Za-z0-9_.-]+", "-", text)[-63:].strip("-_.")
    try:
        return check_name(name)
    except InputError:
        raise InputError(f"'{text}' gives no cluster name", hint="rename it, with Latin letters") from None


def _profile(name: str, source: str) -> Record:
    """Starts a record as a ClusterProfile, which stands in for sources that have no kind of their own."""
    kind = kinds.KINDS["clusterprofile"]
    return Record(
        {
            "apiVersion": f"{kind.group}/{kind.versions[0]}",
            "kind": kind.kind,
            "metadata": {"name": cluster_name(name), "annotations": {kinds.SOURCE: source}},
            "spec": {"clusterManager": {"name": source}},
        }
    )


def _head(live: Object) -> Object:
    metadata = {key: value for key in ("name", "namespace") if (value := dig(live, "metadata", key))}
    return {"apiVersion": live["apiVersion"], "kind": live["kind"], "metadata": metadata}


def _copy_labels(live: Object, record: Record) -> None:
    for key, value in (dig(live, "metadata", "labels") or {}).items():
        if _SECRET_LABEL.search(key) and value not in ("true", "false", "enabled", "disabled"):
            record.withheld.append(f"labels.{key}")
        elif key != ARGO_LABEL:
            record.data["metadata"].setdefault("labels", {})[key] = value


def _copy_related(live: Object, related: Mapping[kinds.Identity, Object], record: Record) -> None:
    for reference in REFERENCES:
        identity = kinds.referred_to(live, reference)
        if identity and (other := related.get(identity)):
            if reference == "infrastructureRef":
                spec = screened(other.get("spec") or {}, ("infrastructure", "spec"), record.withheld)
            else:
                spec = {"version": version} if (version := dig(other, "spec", "version")) else {}
            # Some providers have one object in both roles.
            before = dig(record.related.get(identity), "spec") or {}
            record.related[identity] = {**_head(other), "spec": before | spec}


def _pairs(entries: list[Any], title: str, record: Record) -> list[Object]:
    """Returns the entries' `name` and `value`, sorted, without those that may be credentials.

    Other fields are dropped, because a property also has the time at which it was last seen.
    """
    values = {each["name"]: each.get("value", ABSENT) for each in entries}
    kept = screened(values, (title,), record.withheld)
    return [{"name": name, "value": kept[name]} for name in sorted(kept)]


def _put_servers(servers: dict[str, Any], record: Record) -> None:
    known = {name: url for name, server in servers.items() if (url := _address(server))}
    providers = [{"name": name, "cluster": {"server": url}} for name, url in known.items()]
    record.put(providers, "status", "accessProviders")


def _address(url: Any) -> str:
    """Returns a URL without its user, password and query."""
    return re.sub(r"^(\w+://)?(?:.*@)?([^?#]*).*", r"\1\2", str(url or ""), count=1, flags=re.S)
