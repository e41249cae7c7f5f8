"""What a change takes from a cluster inside its charts and sources."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from stackgen.base.errors import join_names
from stackgen.base.tree import dig
from stackgen.deep.content.contents import Cluster, Contents, Item, Unseen, cluster_scoped_kinds
from stackgen.deep.content.fates import Deletion, Fates, has_keep_policy, is_forced, is_kept
from stackgen.deep.content.immutable import immutable_changes
from stackgen.model.flux_names import is_load_balancer
from stackgen.model.loss import Also, Cause, Change, Consequence, Effect, Loss
from stackgen.model.plan import Identity
from stackgen.output.guard.objects import NAMESPACE, Hazard, deletion_of, namespace_losses
from stackgen.output.guard.wording import advice
from stackgen.output.state.cluster_state import AddonState, ClusterState

_PLACES = {"chart": "chart", "source": "source", "manifests": "manifests", "crds": "crds/"}
_UNKNOWN = {Unseen.BROKEN: Change.BASE_UNBUILT, Unseen.UNFETCHED: Change.BASE_UNFETCHED}
_GENERATED = re.compile(r".*-[245-9bcdfghkmt]{10}")  # kustomize's hash


@dataclass
class Verdict:
    """What the guard finds in some contents. Its losses name no cluster, so that clusters can share it."""

    losses: list[Loss] = field(default_factory=list)
    hazards: list[Hazard] = field(default_factory=list)
    uninstalled: dict[str, list[str]] = field(default_factory=dict)  # by addon that goes, its guarded objects
    namespaces: list[tuple[str, str, set[str]]] = field(default_factory=list)  # with its owner, and its users

    def added_to(self, losses: list[Loss], cluster: str, old: ClusterState, new: ClusterState) -> list[Loss]:
        """Returns one cluster's losses with those that only a look inside has found."""
        found = [replace(loss, cluster=cluster) for loss in self.losses]
        for namespace, owner, users in self.namespaces:
            found += namespace_losses(cluster, namespace, owner, old, new, users)
        known = {(loss.addon, loss.cause) for loss in losses}
        again = {x.addon for x in losses if x.consequence.effect is Effect.RELEASE_REINSTALLED}
        return [
            *map(self._with_objects, losses),
            *(
                loss
                for loss in found
                if (loss.addon, loss.cause) not in known
                and not (loss.cause.change is Change.RELEASE_FIELD and loss.addon in again)
            ),
        ]

    def _with_objects(self, loss: Loss) -> Loss:
        if loss.consequence.effect is not Effect.UNINSTALLED:
            return loss
        objects = dict.fromkeys((*loss.consequence.objects, *self.uninstalled.get(loss.addon, ())))
        return replace(loss, consequence=loss.consequence._replace(objects=tuple(objects)))


def guarded_facts(addon: AddonState | None) -> object:
    """Returns all that `InsideGuard` reads of an addon's state, in a form that can be hashed."""
    keys = "kustomization", "protect", "orphan", "paused", "objects", "unpruned"
    return addon and repr([addon.get(key) for key in keys])


@dataclass(frozen=True, kw_only=True)
class InsideGuard:
    """The guard for one cluster's changed addons. Old addons go by their new names."""

    old: Cluster
    new: Cluster
    installed: Cluster  # the old side as first installed, where that differs
    before: Mapping[str, AddonState]
    after: Mapping[str, AddonState]
    waits_for: Mapping[str, Sequence[str]]
    kinds: Sequence[str]

    def judge(self) -> Verdict:
        verdict = Verdict()
        for name, contents in self.old.items():
            if contents is self.new.get(name) and not self._is_replaced(name):
                continue
            deletions = {each.identity: (each, Also.NOTHING) for each in self._fates(name).deletions()}
            for each in self._install_only(name):
                deletions.setdefault(each.identity, (each, Also.IF_NEVER_UPGRADED))
            self._note_deletions(name, list(deletions.values()), verdict)
            if name in self.new:
                verdict.losses += [*self._unseen(name), *self._forced(name), *self._other_charts(name)]
        return verdict

    def _is_replaced(self, name: str) -> bool:
        return (
            name not in self.after or self.before[name]["kustomization"] != self.after[name]["kustomization"]
        )

    def _fates(self, name: str, old: Contents | None = None) -> Fates:
        before, replaced = self.before[name], self._is_replaced(name)
        kept, orphans = set(before.get("unpruned", ())), replaced and before.get("orphan")
        prunes = not orphans and not (kept and kept.issuperset(before.get("objects", ("",))))
        return Fates(
            old or self.old[name],
            self.new.get(name, Contents()),
            cluster_scoped_kinds(self.old) | cluster_scoped_kinds(self.new),
            lambda identity: prunes and "/".join(identity) not in kept,
            deleted=replaced,
        )

    def _install_only(self, name: str) -> Iterator[Deletion]:
        """Yields what goes if the release was never upgraded, since the chart makes it only on install."""
        if name in self.installed:
            was, now = self.old[name].owners, self.new.get(name, Contents()).owners
            deletions = self._fates(name, self.installed[name]).deletions()
            yield from (each for each in deletions if was.get(each.item.owner) != now.get(each.item.owner))

    def _effect(self, name: str, identity: Identity, item: Item) -> Effect | None:
        protected = any(dig(side, name, "protect") for side in (self.before, self.after))
        return deletion_of(identity, self.kinds, balancer=is_load_balancer(item.data), protected=protected)

    def _note_deletions(self, name: str, deletions: list[tuple[Deletion, Also]], verdict: Verdict) -> None:
        judged, moving = set(self.before[name].get("objects", ())), dict[tuple[str, str], list[str]]()
        places = self._places() if deletions else {}
        for (identity, item, with_owner), also in deletions:
            heir, copy = places.get((identity, item.remote), ("", None))
            if copy and not with_owner and self._moves_safely(name, item, heir, copy):
                continue
            if identity[:2] == NAMESPACE:
                verdict.namespaces.append((identity.name, name, self._users(identity.name, item.remote)))
            if item.via == "manifests" and ("/".join(identity) in judged or _is_made(identity)):
                continue  # the state says enough of these
            also |= Also.BY_HELM if item.by_helm else Also.NOTHING
            also |= Also.ON_UNINSTALL if with_owner else Also.NOTHING
            afar = dig(self.old[name].owners.get(item.owner), "spec", "kubeConfig")
            also |= Also.FROM_AFAR if afar else Also.NOTHING
            also |= Also.ONCE_RESUMED if dig(self.after, name, "paused") and item.owner else Also.NOTHING
            also |= Also.KEPT_IN_PAUSE if is_kept(item) else Also.NOTHING
            effect = self._effect(name, identity, item)
            moves = copy and (heir, copy.owner, copy.via, copy.is_hook) != (name, item.owner, item.via, False)
            if copy and moves:
                cause = Cause(Change.OBJECT_MOVES, str(identity), _place(name, item), _place(heir, copy))
                loss = Loss("", name, cause, Consequence(effect or Effect.DELETED, also))
                if effect:
                    verdict.losses.append(loss)
                elif heir != name or not with_owner:
                    moving.setdefault((cause.new, advice(loss)), []).append(str(identity))
            elif effect and with_owner and self._is_replaced(name):
                verdict.uninstalled.setdefault(name, []).append(str(identity))
            elif effect:
                cause = self._cause(name, identity, item, with_owner=with_owner)
                verdict.losses.append(Loss("", name, cause, Consequence(effect, also)))
        for (place, hint), objects in moving.items():
            why = f"what moves to {place} may be deleted after it is applied there: {join_names(objects)}"
            verdict.hazards.append((name, why, hint))

    def _places(self) -> dict[tuple[Identity, bool], tuple[str, Item]]:
        scoped = cluster_scoped_kinds(self.old) | cluster_scoped_kinds(self.new)
        return {(x.identity(scoped), x.remote): (name, x) for name in self.new for x in self.new[name].items}

    def _moves_safely(self, name: str, item: Item, heir: str, copy: Item) -> bool:
        """Tells whether the new copy marks the live object as kept before Helm's upgrade looks at it."""
        if not item.by_helm or not has_keep_policy(copy.data) or copy.is_hook:
            return False
        if copy.via == "crds":
            policy = dig(self.new[heir].owners[copy.owner], "spec", "upgrade", "crds")
            if policy != "CreateReplace":
                return False
        if heir != name:
            return heir in self.waits_for[name] and not dig(self.after, heir, "paused")
        return copy.owner in ("", item.owner)

    def _users(self, namespace: str, remote: bool) -> set[str]:
        return {
            name
            for name, contents in self.old.items()
            if any(x.remote == remote and x.identity().namespace == namespace for x in contents.items)
        }

    def _cause(self, name: str, identity: Identity, item: Item, *, with_owner: bool) -> Cause:
        if with_owner:
            return Cause(Change.OBJECT_UNINSTALLED, str(identity), item.owner)
        was, now = (
            {x.identity() for x in side[name].items if x.kind == item.kind and x.owner == item.owner}
            for side in (self.old, self.new)
        )
        if len(now - was) == len(was - now) == 1:
            [other] = now - was
            return Cause(Change.OBJECT_RENAMED, str(identity), _PLACES[item.via], str(other))
        return Cause(Change.OBJECT_LEAVES_CHART, str(identity), _PLACES[item.via])

    def _unseen(self, name: str) -> Iterator[Loss]:
        """Yields a loss where one side can't be seen, unless the other shows that nothing is at stake."""
        old, new, unknown = self.old[name], self.new[name], Consequence(Effect.CONTENTS_UNKNOWN)
        for owner, (why, message) in old.unseen.items():
            if why in _UNKNOWN and not (
                owner and old.owners.get(owner) == new.owners.get(owner) and new.unseen
            ):
                yield Loss("", name, Cause(_UNKNOWN[why], message), unknown)
        for owner in new.unseen:
            held = (x for x in old.items if owner in ("", x.owner) and not is_kept(x))
            if guarded := [str(x.identity()) for x in held if self._effect(name, x.identity(), x)]:
                yield Loss("", name, Cause(Change.OUT_OF_SIGHT, join_names(guarded)), unknown)

    def _forced(self, name: str) -> Iterator[Loss]:
        forced = [item for item in self.new[name].items if is_forced(item, self.new[name])]
        before = {item.identity(): item.data for item in self.old[name].items} if forced else {}
        for item in forced:
            identity = item.identity()
            if identity in before and (effect := self._effect(name, identity, item)):
                effect = Effect.DELETED if effect is Effect.VOLUMES_ABANDONED else effect  # it keeps its name
                for path in immutable_changes(before[identity], item.data):
                    cause = Cause(Change.OBJECT_FORCED, str(identity), new=path)
                    yield Loss("", name, cause, Consequence(effect))

    def _other_charts(self, name: str) -> Iterator[Loss]:
        fates = self._fates(name)
        for owner in filter(fates.renames_chart, fates.old.chart_names):
            names = fates.old.chart_names[owner], fates.new.chart_names[owner]
            cause = Cause(Change.RELEASE_FIELD, f"chart of {owner}", *names)
            yield Loss("", name, cause, Consequence(Effect.RELEASE_REINSTALLED))


def _is_made(identity: Identity) -> bool:
    """Tells whether stackgen or kustomize made the object's name, which then changes with its content."""
    generated = identity.kind in ("ConfigMap", "Secret") and _GENERATED.fullmatch(identity.name)
    return bool(generated) or identity.group.endswith(".toolkit.fluxcd.io")


def _place(addon: str, item: Item) -> str:
    return f"the {'hooks' if item.is_hook else _PLACES[item.via]} of {addon}"
