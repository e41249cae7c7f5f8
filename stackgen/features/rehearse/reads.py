"""The keys and objects that a kubelet would not find for a pod, though the server accepts it."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from contextlib import suppress

from stackgen.base.tree import dig, walk
from stackgen.deep.content.contents import Item
from stackgen.features.rehearse.hooks import events_of, is_removed, runs_on
from stackgen.features.rehearse.needs import Need, pod_spec, reads_of
from stackgen.features.rehearse.objects import Objects
from stackgen.features.rehearse.result import Failure
from stackgen.model.kubernetes_apis import is_built_in

_LATE = "Helm applies it only after this hook", "make it a hook too, of a lower weight"
_NOT_RUN = "it is a hook that does not run now", "add the event to its `helm.sh/hook`"
_REMOVED = "it is a hook that Helm deletes", "take `hook-succeeded` from its `helm.sh/hook-delete-policy`"


def unmet_reads(old: Objects, new: Objects, present: Collection[Need]) -> Iterator[Failure]:
    """Yields what only the change lacks. The cluster has the `present` objects from elsewhere."""
    read = {(need, key) for item in old.items for need, keys in _reads(item) for key in keys}
    installed, edited = {item.owner for item in old.items}, {item.identity() for item in new.unlike(old)}
    for addon, item in new:
        for need, keys in (each for each in _reads(item) if each[0] in new.given):
            holder, before = new.given[need], old.given.get(need)
            if edited.isdisjoint((item.identity(), holder.identity())):
                continue
            failure = Failure(addon, "missing", str(item.identity()), "")
            why = _why_not_there(item, holder, "upgrade" if holder.owner in installed else "install")
            if why and need not in present:
                left = before if before and not is_removed(before) and why is not _REMOVED else None
                lacking = (
                    [_key(x, need) for x in keys if x in _keys(holder) - _keys(left)] if left else [need]
                )
                yield from (failure._replace(message=f"{x}; {why[0]}", hint=why[1]) for x in lacking)
            for key in (key for key in keys if key not in _keys(holder)):
                if before and key in _keys(before):
                    yield taken(addon, item, need, _key(key, need), old, new)
                elif _keys(holder) and (need, key) not in read:  # an empty one is there to be filled
                    hint = "if an operator or a pod adds it, all is well"
                    yield failure._replace(message=_key(key, need), hint=hint, warning=True)


def taken(addon: str, user: Item, need: Need, what: str, old: Objects, new: Objects) -> Failure:
    """Returns the failure of an object that loses `what` it needs: a warning, if no pod may miss that."""
    identity, before = user.identity(), old.by_identity.get(user.identity())
    is_done = user.kind == ("batch", "Job") and not user.is_hook and before and before.data == user.data
    makers = (x for x in new.unlike(old) if not is_built_in(x.kind[0]) and _names(x, need))
    hint = ""
    if is_done or dig(user.data, "spec", "replicas") == 0:
        hint = "it starts no pod now"
    elif runs_on(user, "pre-upgrade") and old.given[need].owner == user.owner:
        hint = "this upgrade runs the hook first, but the next one would miss it"
    elif maker := next(makers, None):
        hint = f"if {maker.identity()} makes it again, all is well"
    message = f"{what}; the change takes it away"
    return Failure(addon, "missing", str(identity), message, hint=hint, warning=bool(hint))


def _names(item: Item, need: Need) -> bool:
    """Tells whether a custom resource in the right namespace names a need, as an ExternalSecret does."""
    is_near = item.identity().namespace in (need.namespace, "") and not item.kind[0].endswith(".fluxcd.io")
    return is_near and any(value == need.name for _, value in walk(item.data))


def _why_not_there(item: Item, holder: Item, action: str) -> tuple[str, str] | None:
    """Returns why Helm has not applied the holder when a pod starts, with a hint."""
    if holder.via != "chart" or (item.is_hook and not runs_on(item, action)):
        return None
    comes_first = holder.owner == item.owner and runs_on(item, f"pre-{action}")
    if not holder.is_hook:
        return _LATE if comes_first else None
    if action not in events_of(holder):
        return _NOT_RUN
    if comes_first and (f"pre-{action}" not in events_of(holder) or _weight(holder) > _weight(item)):
        return _LATE
    return _REMOVED if is_removed(holder) and not item.is_hook else None


def _weight(hook: Item) -> int:
    with suppress(ValueError):
        return int(str(dig(hook.data, "metadata", "annotations", "helm.sh/hook-weight")))
    return 0


def _reads(item: Item) -> Iterator[tuple[Need, list[str]]]:
    return reads_of(pod_spec(item), item.identity().namespace)


def _key(key: str, need: Need) -> str:
    return f"the key {key} of {need}"


def _keys(holder: Item) -> set[str]:
    parts = (holder.data.get(part) for part in ("data", "stringData", "binaryData"))
    return {str(key) for part in parts if isinstance(part, dict) for key in part}
