"""One side of a change as Flux gets it in a rehearsal.

Each addon comes already built, and each chart and source as an artifact on loopback. Flux's controllers
watch only the objects that carry this rehearsal's label, and those are all written here. So no address or
kubeconfig in the inputs, or in a chart, is ever followed.
"""

from __future__ import annotations

import hashlib
import json
import secrets
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from functools import reduce
from typing import NamedTuple

from stackgen.adapters.control_plane.artifacts import LAYER, Artifacts
from stackgen.base.tree import dig
from stackgen.compiler.flux.kinds import flux_object
from stackgen.deep.content.chart import read_map
from stackgen.deep.content.contents import Contents, Item, Package, Unseen, maps
from stackgen.deep.content.kustomization import FIELDS
from stackgen.features.rehearse.change import Output
from stackgen.features.rehearse.needs import Need, account_of
from stackgen.features.rehearse.placeholders import without_encryption
from stackgen.features.rehearse.result import Failure
from stackgen.model.flux_names import is_kustomization, is_release
from stackgen.model.kubernetes_apis import is_built_in
from stackgen.model.plan import Identity, Object, identify
from stackgen.yamlio.emit import emit, emit_all

MARK = "stackgen/rehearsal"
"""As a label it names the rehearsal, and as an annotation it holds a digest of the object's spec."""
NAMESPACE = "flux-system"
ROOT = Identity("kustomize.toolkit.fluxcd.io", "Kustomization", NAMESPACE, "stackgen-rehearsal")

_BUILT = (*FIELDS, "postBuild", "commonMetadata", "decryption", "ignoreMissingComponents", "buildMetadata")
_REPLACED = (
    "kubeConfig",
    "suspend",
    "chart",
    "chartRef",
    "sourceRef",
    "path",
    "dependsOn",
    "healthCheckExprs",
)
_PERIODS = {"interval": "24h", "timeout": "24h"}  # a rehearsal has its own patience


def unwatched(label: str) -> str:
    """Returns the label of the Kustomizations that the rehearsal itself reconciles."""
    return f"{label}-scenery"


class Applier(NamedTuple):
    """A HelmRelease or Kustomization that Flux is to reconcile."""

    addon: str
    stamp: str
    parent: Identity | None
    needs: tuple[Identity, ...]


@dataclass
class Delivery:
    root: Object = field(default_factory=dict)
    sources: list[Object] = field(default_factory=list)
    appliers: dict[Identity, Applier] = field(default_factory=dict)
    owners: dict[Identity, Identity] = field(default_factory=dict)  # the applier of each object
    scenery: dict[Identity, list[Object]] = field(default_factory=dict)  # what Flux is not to apply
    faked: list[str] = field(default_factory=list)


@dataclass
class Addons:
    """The rehearsed addons of one side, with what can't be rehearsed taken out."""

    output: Output
    contents: Mapping[str, Contents]
    is_spoke: bool
    broken: list[Failure] = field(default_factory=list)  # those of `left_out` that Flux would fail on
    left_out: list[tuple[str, str]] = field(default_factory=list)
    held: dict[tuple[str, str], list[Item]] = field(default_factory=dict)  # by addon and owner
    flattened: set[str] = field(default_factory=set)  # those that come as plain manifests
    shortcuts: dict[str, Object] = field(default_factory=dict)  # by release, more fields of its spec

    @classmethod
    def of(cls, output: Output, contents: Mapping[str, Contents], *, is_spoke: bool) -> Addons:
        addons = cls(output, contents, is_spoke)
        for name in contents:
            addons.held[name, ""] = []
            if addons._can_apply(name, "", output.kustomizations[name]):
                addons._gather(name, "")
        return addons

    def items(self) -> dict[str, list[Item]]:
        """Returns all that gets applied, by addon. The root's Namespaces come under the empty name."""
        found = {name: [Item(self.output.kustomizations[name])] for name in self.contents}
        for (name, _), items in self.held.items():
            found[name] += items
        return found | {"": [*map(Item, self.output.namespaces.values())]}

    def _gather(self, addon: str, owner: str) -> None:
        held = self.held[addon, owner] = []
        for item in (item for item in self.contents[addon].items if item.owner == owner):
            if item.by_helm or not (is_release(item.data) or is_kustomization(item.data)):
                held += [item] if item.by_helm or item.kind[0] != "source.toolkit.fluxcd.io" else []
            elif (addon, name := str(item.identity())) not in self.held and self._can_apply(
                addon, name, item.data
            ):
                held.append(item)
                self._gather(addon, name)

    def _can_apply(self, addon: str, owner: str, data: Object) -> bool:
        contents, subject = self.contents[addon], str(identify(data))
        why, message = contents.unseen.get(owner, (None, ""))
        if dig(data, "spec", "kubeConfig") and not self.is_spoke:
            self.left_out.append((addon, f"{subject} applies to another cluster"))
            return False
        if why is None or (why is Unseen.BROKEN and owner in contents.packages):  # Flux will say more
            return True
        self.left_out.append((addon, message))
        self.broken += [Failure(addon, "refused", subject, message)] * (why is Unseen.BROKEN)
        return False


class Deliverer:
    """A writer of deliveries for one rehearsal, whose artifacts it publishes."""

    def __init__(self, artifacts: Artifacts, unknown_accounts: Collection[Need]) -> None:
        self.label = secrets.token_hex(8)
        self._artifacts = artifacts
        self._unknown_accounts = unknown_accounts
        self._digests: dict[object, str] = {}

    def write(self, addons: Addons, failing: Collection[str] = ()) -> Delivery:
        """Returns a side's delivery. Nothing in it waits for the `failing` addons."""
        known = {x.identity(): name for name, items in addons.items().items() for x in items}
        writing = _Writing(self, addons, {x for x, name in known.items() if name not in failing}, set(known))
        own = [*addons.output.namespaces.values()]
        own += [
            writing.applier(x, "", addons.output.kustomizations[x], ROOT) for x in sorted(addons.contents)
        ]
        spec = {"sourceRef": writing.source(own), "prune": True, **_PERIODS}
        root = flux_object(ROOT.kind, ROOT.name, ROOT.namespace, spec)
        writing.delivery.root = writing.marked("", root, spec, None, ())
        return writing.delivery

    def publish(self, content: list[Object] | Package) -> Object:
        """Offers some manifests or a chart, and returns a source for them that is named after its digest."""
        is_chart = isinstance(content, Package)
        key = content if isinstance(content, Package) else emit_all(content)
        if key not in self._digests:
            files = _chart_files(key) if isinstance(key, Package) else {"objects.yaml": key.encode()}
            self._digests[key] = self._artifacts.add(files)
        spec = {
            "url": self._artifacts.url,
            "ref": {"digest": (digest := self._digests[key])},
            "insecure": True,
            "interval": _PERIODS["interval"],
            "layerSelector": {"mediaType": LAYER, "operation": "copy"},
        }
        name = f"{'chart' if is_chart else 'manifests'}-{digest[7:19]}"
        return flux_object("OCIRepository", name, NAMESPACE, spec, labels={MARK: self.label})

    def knows_rights(self, applier: Object) -> bool:
        return account_of(applier) not in self._unknown_accounts


@dataclass
class _Writing:
    deliverer: Deliverer
    addons: Addons
    awaited: set[Identity]  # the objects that others may wait for
    known: set[Identity]
    delivery: Delivery = field(default_factory=Delivery)

    def source(self, content: list[Object] | Package) -> Object:
        self.delivery.sources.append(source := self.deliverer.publish(content))
        return {"kind": source["kind"], "name": source["metadata"]["name"], "namespace": NAMESPACE}

    def applier(self, addon: str, owner: str, data: Object, parent: Identity) -> Object:
        """Returns a HelmRelease or Kustomization that reads from loopback, and applies to this cluster."""
        identity, given, held = identify(data), data["spec"], self.addons.held[addon, owner]
        self.delivery.owners |= {item.identity(): identity for item in held}
        spec = {key: value for key, value in given.items() if key not in _REPLACED} | _PERIODS
        if addon in self.addons.flattened:  # the rehearsal itself waits for its workloads
            self.delivery.scenery[identity] = [self._opened(item) for item in held]
            self._note_unfollowed(held)
            given = {"dependsOn": given.get("dependsOn")}
            spec = {**_PERIODS, "prune": False, "sourceRef": {"kind": "OCIRepository", "name": "none"}}
        elif is_release(data):
            spec["chartRef"] = self.source(self.addons.contents[addon].packages[owner])
            for action in (action for action in ("install", "upgrade") if dig(spec, action, "timeout")):
                spec[action] = {**given[action], "timeout": _PERIODS["timeout"]}
            spec = reduce(_merged, (_one_attempt(given), self.addons.shortcuts.get(owner, {})), spec)
            self._note_unfollowed(held)
        else:
            spec = {key: value for key, value in spec.items() if key not in _BUILT}
            spec["sourceRef"] = self.source([self._manifest(addon, item, identity) for item in held])
        if not self.deliverer.knows_rights(data):
            spec.pop("serviceAccountName", None)
        if given.get("suspend"):
            self.delivery.faked.append(f"{identity} is paused, and was rehearsed as if it were resumed")
        waits = dict(self._waits(identity, given))
        spec |= self._health(identity, given)
        spec["dependsOn"] = [*waits.values(), *([{"name": ROOT.name, "namespace": NAMESPACE}] * (not owner))]
        return self.marked(addon, data, spec, parent, tuple(waits))

    def marked(
        self, addon: str, data: Object, spec: Object, parent: Identity | None, needs: tuple[Identity, ...]
    ) -> Object:
        stamp = hashlib.sha256(json.dumps(spec, sort_keys=True).encode()).hexdigest()[:16]
        self.delivery.appliers[identify(data)] = Applier(addon, stamp, parent, needs)
        metadata, label = data["metadata"], self.deliverer.label
        label = unwatched(label) if addon in self.addons.flattened else label
        labels = {**(metadata.get("labels") or {}), MARK: label}
        annotations = {**(metadata.get("annotations") or {}), MARK: stamp}
        return {**data, "metadata": {**metadata, "labels": labels, "annotations": annotations}, "spec": spec}

    def _manifest(self, addon: str, item: Item, parent: Identity) -> Object:
        if is_release(item.data) or is_kustomization(item.data):
            return self.applier(addon, str(item.identity()), self._opened(item), parent)
        return self._opened(item)

    def _opened(self, item: Item) -> Object:
        if opened := without_encryption(item.data):
            self.delivery.faked.append(f"Placeholders in {item.identity()}, which is encrypted")
        return opened or item.data

    def _waits(self, identity: Identity, spec: Object) -> Iterator[tuple[Identity, Object]]:
        for entry in maps(spec.get("dependsOn")):
            other = identity._replace(
                namespace=entry.get("namespace") or identity.namespace, name=str(entry.get("name"))
            )
            if other in self.awaited:
                yield other, entry

    def _health(self, identity: Identity, spec: Object) -> Object:
        """Returns the health checks that can pass where no operator runs."""
        health: Object = {}
        for key in ("healthCheckExprs", "healthChecks"):
            for entry in maps(spec.get(key)):
                group, kind = str(entry.get("apiVersion")).rpartition("/")[0], str(entry.get("kind"))
                named = (
                    Identity(group, kind, x or "", str(entry.get("name")))
                    for x in (entry.get("namespace"), "")
                )
                if not self.known.isdisjoint(named) if key == "healthChecks" else is_built_in(group):
                    health.setdefault(key, []).append(entry)
                else:
                    self.delivery.faked.append(f"The health of {kind}, which {identity} would wait for")
        return health

    def _note_unfollowed(self, held: list[Item]) -> None:
        for item in (item for item in held if is_release(item.data) or is_kustomization(item.data)):
            self.delivery.faked.append(
                f"The status of {item.identity()}: a chart makes it, so it was not run"
            )


def _one_attempt(spec: Object) -> Object:
    """Returns the fields with which a release stays failed, where it would be remediated and tried again.

    A rollback can wait for ever. A failed installation is still removed, so that a cure installs afresh.
    """
    own = dig(spec, "install", "remediation") or {}
    removes = {"install": bool(own.get("retries") or own.get("remediateLastFailure")), "upgrade": False}
    return {
        action: {"remediation": {"retries": 0, "remediateLastFailure": removes[action]}}
        for action in removes
        if dig(spec, action, "remediation")
    }


def _chart_files(package: Package) -> dict[str, bytes]:
    """Returns the files of a chart's archive. Flux puts the merged `valuesFiles` in place of its defaults."""
    files = {**package.chart.files, "Chart.yaml": package.metadata}
    if package.values_files:
        files["values.yaml"] = emit(reduce(_merged, map(read_map, package.values_files))).encode()
    return {f"chart/{path}": content for path, content in files.items()}


def _merged(below: Object, above: Object) -> Object:
    both = (key for key in above if isinstance(above[key], dict) and isinstance(below.get(key), dict))
    return {**below, **above, **{key: _merged(below[key], above[key]) for key in both}}
