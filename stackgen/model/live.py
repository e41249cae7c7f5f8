"""What a cluster should hold, and the Flux objects that it does."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from typing import Any, NamedTuple

from stackgen.base.errors import redact
from stackgen.base.tree import dig
from stackgen.model import layout

_OWNER = "kustomize.toolkit.fluxcd.io/"
WORKLOADS = ("Deployment", "StatefulSet", "DaemonSet")
APPLIERS = ("HelmRelease", "Kustomization")
_BULKY = ("values", "patches", "postRenderers", "postBuild")


class Key(NamedTuple):
    kind: str
    namespace: str
    name: str

    def __str__(self) -> str:
        return f"{self.kind} {self.namespace}/{self.name}"


def kustomization_key(text: str) -> Key:
    """Return the key of the Kustomization that `namespace/name` names."""
    namespace, _, name = text.partition("/")
    return Key("Kustomization", namespace, name)


@dataclass(frozen=True)
class ExpectedAddon:
    name: str
    key: Key
    digest: str | None
    version: str | None = None
    paused: bool = False
    serves: str | None = None  # the release that a management addon is there for


@dataclass(frozen=True)
class Expected:
    cluster: str
    root: Key
    addons: tuple[ExpectedAddon, ...]
    link: Key | None = None  # of a spoke
    spokes: Key | None = None  # of a hub
    waiting: tuple[tuple[str, str], ...] = ()  # the addons that are not rendered yet, and what they wait for
    uses: tuple[str, ...] = ()  # the releases whose management addons a spoke needs

    def with_management(self, hub: Expected | None) -> Expected:
        """Add the hub's management addons that this spoke uses, since it is not ready without them."""
        theirs = (addon for addon in hub.addons if addon.serves in self.uses) if hub else ()
        return replace(self, addons=(*self.addons, *theirs))


class Condition(NamedTuple):
    status: str = ""
    reason: str = ""
    message: str = ""
    current: bool = False  # written for the object's present generation
    time: datetime | None = None


_UNSET = Condition()


def parse_time(text: Any) -> datetime | None:
    try:
        time = datetime.fromisoformat(text)
    except (TypeError, ValueError):
        return None
    return time if time.tzinfo else None


@dataclass(kw_only=True, eq=False)
class Live:
    """This is a Flux object without its large parts that say nothing about health, such as values."""

    key: Key
    generation: int
    deleting: bool
    labels: dict[str, str]
    annotations: dict[str, str]
    spec: dict[str, Any]
    status: dict[str, Any]
    last_run: dict[str, Any]
    applied: list[Key]  # the Flux objects in its inventory
    workloads: list[Key]  # likewise
    passed: list[str]  # the revisions of the runs that a Kustomization remembers as good, newest first
    _written: list[str | None]
    _conditions: dict[str, dict[str, Any]]
    _parsed: dict[str, Condition] = field(default_factory=dict)

    @classmethod
    def parse(cls, kind: str, data: dict[str, Any]) -> Live:
        """Keep what a verdict needs of an object as the API server gave it."""
        metadata, status = data["metadata"], dict(data.get("status") or {})
        annotations = metadata.get("annotations") or {}
        entries = dig(status.pop("inventory", None), "entries") or ()
        ids = [x["id"].split("_") for x in entries if ".fluxcd.io_" in x["id"] or "_apps_" in x["id"]]
        history = status.pop("history", None) or [{}]
        good = (run for run in history if run.get("lastReconciledStatus") == "ReconciliationSucceeded")
        managers = metadata.get("managedFields", ())
        return cls(
            key=Key(kind, metadata.get("namespace", ""), metadata["name"]),
            generation=metadata.get("generation", 0),
            deleting="deletionTimestamp" in metadata,
            labels=metadata.get("labels") or {},
            annotations={k: v for k, v in annotations.items() if k.startswith(("stackgen/", "reconcile."))},
            spec={key: value for key, value in (data.get("spec") or {}).items() if key not in _BULKY},
            status=status,
            last_run=history[0],
            applied=[Key(x[-1], x[0], x[1]) for x in ids if x[-2].endswith(".toolkit.fluxcd.io")],
            workloads=[Key(x[-1], x[0], x[1]) for x in ids if x[-2] == "apps" and x[-1] in WORKLOADS],
            passed=[revision for run in good if (revision := _revision_of(run))],
            _written=[each.get("time") for each in managers if "f:spec" in each.get("fieldsV1", ())],
            _conditions={entry["type"]: entry for entry in status.pop("conditions", None) or ()},
        )

    @property
    def revision(self) -> str | None:
        """This is the commit that a Kustomization applied last, also if that came in an artifact."""
        return self.status.get("lastAppliedOriginRevision") or self.status.get("lastAppliedRevision")

    @property
    def spec_written(self) -> datetime | None:
        return parse_time(max(filter(None, self._written), default=None))

    @property
    def observed(self) -> bool:
        return bool(self.status.get("observedGeneration") == self.generation)

    @property
    def suspended(self) -> bool:
        return bool(self.spec.get("suspend"))

    @property
    def remote(self) -> dict[str, Any] | None:
        """This is the `kubeConfig` of an object that applies to another cluster."""
        return self.spec.get("kubeConfig")

    @property
    def waits_for_cluster(self) -> bool:
        """Tell whether this is a Kustomization that checks a Cluster API Cluster, and is not ready."""
        return self.condition("Ready").status != "True" and any(
            check.get("kind") == "Cluster" and check["apiVersion"].startswith("cluster.x-k8s.io/")
            for check in self.spec.get("healthCheckExprs", ())
        )

    @property
    def digest(self) -> str | None:
        return dig(self.spec, "commonMetadata", "annotations", layout.DIGEST)  # type: ignore[no-any-return]

    @cached_property
    def owner(self) -> Key:
        return Key(
            "Kustomization", self.labels.get(_OWNER + "namespace", ""), self.labels.get(_OWNER + "name", "")
        )

    @cached_property
    def source(self) -> Key | None:
        spec = self.spec
        reference = spec.get("sourceRef") or spec.get("chartRef") or dig(spec, "chart", "spec", "sourceRef")
        return self._resolve(reference["kind"], reference) if reference else None

    @property
    def dependencies(self) -> list[Key]:
        return [self._resolve(self.key.kind, reference) for reference in self.spec.get("dependsOn", ())]

    def condition(self, name: str) -> Condition:
        if not (entry := self._conditions.get(name)):
            return _UNSET
        if name not in self._parsed:
            current = (
                entry.get("observedGeneration", self.status.get("observedGeneration")) == self.generation
            )
            text = entry["status"], entry.get("reason", ""), redact(entry.get("message", ""))
            self._parsed[name] = Condition(*text, current, parse_time(entry.get("lastTransitionTime")))
        return self._parsed[name]

    def _resolve(self, kind: str, reference: dict[str, Any]) -> Key:
        return Key(kind, reference.get("namespace") or self.key.namespace, reference["name"])


@dataclass
class Snapshot:
    objects: dict[Key, Live] = field(default_factory=dict)
    kinds: set[str] = field(default_factory=set)  # those that were listed
    _owned: dict[Key, list[Live]] = field(default_factory=dict)

    _labelled: dict[str | None, list[Live]] = field(default_factory=dict)

    def add(self, live: Live) -> None:
        self.objects[live.key] = live
        self._owned.setdefault(live.owner, []).append(live)
        self._labelled.setdefault(live.labels.get(layout.CLUSTER_LABEL), []).append(live)

    def get(self, key: Key | None) -> Live | None:
        return self.objects.get(key) if key else None

    def lacks(self, key: Key | None) -> bool:
        return key is not None and key.kind in self.kinds and key not in self.objects

    def applied_by(self, owner: Live) -> list[Live]:
        """List the Flux objects that `owner` applied.

        It goes by Flux's labels, which are there even when the apply failed before it wrote its inventory.
        """
        return self._owned.get(owner.key, [])

    def appliers(self, top: Key) -> list[Live]:
        """List a Kustomization, and the HelmReleases and Kustomizations under it at any depth."""
        found = [self.objects[top]] if top in self.objects else []
        for live in found:
            found += [x for x in self.applied_by(live) if x.key.kind in APPLIERS and x not in found]
        return found

    def kustomizations_of(self, cluster: str, root: Key) -> list[Live]:
        """List the Kustomizations that a cluster's root applied, or that have its label.

        Both come from an index, since a hub holds those of thousands of spokes.
        """
        found = dict.fromkeys((*self._owned.get(root, ()), *self._labelled.get(cluster, ())))
        return [live for live in found if live.key.kind == "Kustomization"]


def _revision_of(run: dict[str, Any]) -> Any:
    return dig(run, "metadata", "originRevision") or dig(run, "metadata", "revision")
