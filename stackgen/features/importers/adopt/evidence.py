"""Whether a cluster has followed the old checkout. Each function yields what is still missing."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

from stackgen.adapters.git.blobs import commit_in
from stackgen.adapters.kube.connection import Connection
from stackgen.adapters.kube.objects import Objects
from stackgen.adapters.kube.snapshot import PATHS
from stackgen.base.tree import dig
from stackgen.deep.content.contents import maps
from stackgen.features.importers.adopt.moves import Move, Stage, Stages, is_protected
from stackgen.features.importers.adopt.patches import entry_of
from stackgen.features.importers.flux.old import Key, OldCluster, Unit
from stackgen.features.importers.flux.variables import live_identity
from stackgen.model import layout
from stackgen.model.files import inner_path
from stackgen.model.live import Live
from stackgen.model.plan import Object

_OWNER = "kustomize.toolkit.fluxcd.io"


@dataclass(frozen=True)
class Seen:
    """One look at a cluster."""

    old: OldCluster
    kustomizations: Mapping[Key, Object]
    metadata: Mapping[Move, Object | None]  # of the protected objects that are in this cluster

    @classmethod
    def read(cls, connection: Connection, old: OldCluster, stages: Stages) -> Seen:
        """Reads the owners first, so that no object is older than its owner's status."""
        found = {
            Key(x["metadata"]["namespace"], x["metadata"]["name"]): x
            for x in connection.collect(PATHS["Kustomization"], dict)
        }
        objects, metadata = Objects(connection), dict[Move, Object | None]()
        for move in (move for move, stage in stages.items() if stage is Stage.PROTECTED):
            if move.unit:
                metadata[move] = dig(found.get(move.unit.key), "metadata")
            elif "kubeConfig" not in move.owner.spec:
                _, kind, namespace, name = live_identity(move.item.data, move.owner, old)
                metadata[move] = objects.metadata(move.item.data["apiVersion"], kind, namespace, name)
        return cls(old, found, metadata)

    @cached_property
    def bootstrap(self) -> Key | None:
        """The Kustomization that applies the cluster's folder, whose name the repository need not tell."""
        found = [
            key
            for key, data in self.kustomizations.items()
            if inner_path(dig(data, "spec", "path")) == self.old.path
        ]
        declared = Key.of(self.old.bootstrap.kustomization)
        return declared if declared in found else found[0] if len(found) == 1 and self.old.path else None

    def key(self, owner: Unit) -> Key:
        """Returns the Kustomization that applies a unit's objects today."""
        return (owner is self.old.root and self.bootstrap) or owner.key

    def commit(self, key: Key) -> str | None:
        """Returns the commit that a Kustomization applied last, if its source tells."""
        status = dig(self.kustomizations.get(key), "status") or {}
        revisions = (str(status.get(name)) for name in ("lastAppliedOriginRevision", "lastAppliedRevision"))
        return next(filter(None, map(commit_in, revisions)), None)

    def trouble(self, key: Key) -> str:
        """Returns why a Kustomization is not ready on its present spec, or empty text if it is."""
        if key not in self.kustomizations:
            return f"Kustomization {key} is not in the cluster"
        live = Live.parse("Kustomization", dict(self.kustomizations[key]))
        if live.suspended:
            return f"Kustomization {key} is suspended"
        if (ready := live.condition("Ready")).status == "True" and live.observed:
            return ""
        return f"Kustomization {key} is not ready" + (
            f": {ready.message}" if ready.status == "False" else " yet"
        )

    def is_taken_over(self, key: Key, root: Key) -> bool:
        data = self.kustomizations.get(key)
        digest = dig(data, "spec", "commonMetadata", "annotations", layout.DIGEST)
        return bool(digest) and owner_of(dig(data, "metadata")) == root


def not_reached(seen: Seen, stages: Stages) -> Iterator[str]:
    """Yields what keeps the objects that live on from being at their stages in the cluster.

    The bootstrap is known to have applied the checkout.
    """
    for move, stage in stages.items():
        if move.lives_on and stage is Stage.PROTECTED:
            yield from _not_protected(seen, move)
        elif move.lives_on and stage is Stage.DROPPED and _is_in_inventory(seen, move):
            yield _because(seen, move, f"{seen.key(move.owner)} still applies {move.identity}")


def _not_protected(seen: Seen, move: Move) -> Iterator[str]:
    """An owner sets its labels and the annotation together, and prunes only what has its labels.

    So an object that another Kustomization also applies is safe once the owner has run with the patch.
    """
    owner, metadata = seen.key(move.owner), seen.metadata.get(move)
    is_bootstrap, entry = move.owner is seen.old.root, entry_of(seen.old, move, Stage.PROTECTED)
    if (
        entry
        and not is_bootstrap
        and entry not in maps(dig(seen.kustomizations.get(owner), "spec", "patches"))
    ):
        yield _because(seen, move, f"{owner} does not have the patch for {move.identity}")
    elif is_protected({"metadata": metadata}):
        return
    elif not is_bootstrap and seen.trouble(owner):
        yield _because(seen, move, f"{move.identity} does not have `prune: disabled`")
    elif owner_of(metadata) == owner:
        assert metadata
        group, kind, _, _ = move.identity
        where = f" -n {metadata['namespace']}" if metadata.get("namespace") else ""
        named = f"{kind.lower()}.{group}".rstrip(".")
        yield (
            f"Flux has not annotated {move.identity}; if it never updates that object, run "
            f"`kubectl annotate{where} {named} {metadata['name']} {layout.PRUNE}=disabled`"
        )


def _because(seen: Seen, move: Move, message: str) -> str:
    """Returns the trouble of the topmost owner that is in any, which is the likely cause, or `message`."""
    owners = (*reversed(move.owner.ancestors), move.owner)
    return next(filter(None, (seen.trouble(seen.key(each)) for each in owners)), message)


def _is_in_inventory(seen: Seen, move: Move) -> bool:
    group, kind, namespace, name = live_identity(move.item.data, move.owner, seen.old)
    entries = maps(dig(seen.kustomizations.get(seen.key(move.owner)), "status", "inventory", "entries"))
    ids = {f"{each}_{name.replace(':', '__')}_{group}_{kind}" for each in (namespace, "")}
    return any(entry.get("id") in ids for entry in entries)


def owner_of(metadata: Object | None) -> Key:
    return Key(*(dig(metadata, "labels", f"{_OWNER}/{part}") or "" for part in Key._fields))
