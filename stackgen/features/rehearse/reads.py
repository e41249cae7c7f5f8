"""The keys and objects that a kubelet would not find for a pod, though the server accepts it."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from stackgen.deep.content.contents import Item
from stackgen.features.rehearse.needs import Need, pod_spec, reads_of, runs_on
from stackgen.features.rehearse.objects import Objects
from stackgen.features.rehearse.result import Failure


def unmet_reads(old: Objects, new: Objects, present: Collection[Need]) -> Iterator[Failure]:
    """Yields what only the change lacks. The cluster has the `present` objects from elsewhere."""
    read = {(need, key) for item in old.items for need, keys in _reads(item) for key in keys}
    releases = {item.owner for item in old.items}
    for addon, item in new:
        for need, keys in (each for each in _reads(item) if each[0] in new.given):
            holder, subject = new.given[need], str(item.identity())
            if need not in old.given and need not in present and _comes_first(item, holder, releases):
                message = f"{need}; Helm makes it only after this hook"
                yield Failure(
                    addon, "missing", subject, message, hint="make it a hook too, of a lower weight"
                )
            for key in (key for key in keys if key not in _keys(holder)):
                what = f"the key {key} of {need}"
                if need in old.given and key in _keys(old.given[need]):
                    yield Failure(addon, "missing", subject, f"{what}; the change takes it away")
                elif _keys(holder) and (need, key) not in read:  # an empty one is there to be filled
                    hint = "if an operator or a pod adds it, all is well"
                    yield Failure(addon, "missing", subject, what, hint=hint, warning=True)


def _reads(item: Item) -> Iterator[tuple[Need, list[str]]]:
    return reads_of(pod_spec(item), item.identity().namespace)


def _keys(holder: Item) -> set[str]:
    parts = (holder.data.get(part) for part in ("data", "stringData", "binaryData"))
    return {str(key) for part in parts if isinstance(part, dict) for key in part}


def _comes_first(item: Item, holder: Item, installed: Collection[str]) -> bool:
    """Tells whether an object is a hook that Helm waits for before it applies the holder."""
    event = "pre-upgrade" if item.owner in installed else "pre-install"
    return (
        runs_on(item, event) and holder.owner == item.owner and holder.via == "chart" and not holder.is_hook
    )
