"""The base of a rehearsal, in the form that is quickest to install.

Unchanged addons are the same on both sides, so nothing is learnt from watching Helm install them. Most of
the time would go on the schemas of CRDs that no changed addon uses.
"""

from __future__ import annotations

from collections.abc import Collection

from stackgen.base.tree import dig
from stackgen.deep.content.contents import Item, Kind, defined_kind, is_crd, maps
from stackgen.deep.content.metadata import as_applied
from stackgen.features.rehearse.change import Change
from stackgen.features.rehearse.delivery import Addons
from stackgen.features.rehearse.needs import given_by, pod_spec
from stackgen.features.rehearse.placeholders import ANY_OBJECT
from stackgen.model.kubernetes_apis import is_built_in
from stackgen.model.plan import Object


def flatten_unchanged(change: Change, old: Addons, new: Addons) -> None:
    """Turns unchanged addons into plain manifests of all that they install, unless some of that is unknown.

    One that needs a changed addon stays as it is if it has manifests, since Flux applies those again.
    """

    def is_scenery(name: str) -> bool:
        contents = new.contents[name]
        only_charts = all(x.by_helm or x.kind[0].endswith(".toolkit.fluxcd.io") for x in contents.items)
        return contents.whole and name not in change.changed and (only_charts or name not in change.affected)

    names = [*filter(is_scenery, new.contents)]
    kept = (items for side in (old, new) for name, items in side.items().items() if name in change.changed)
    used = {item.kind for items in kept for item in items}
    for side in (old, new):
        _flatten(side, names, used)


def hurry_base(change: Change, old: Addons, new: Addons) -> None:
    """Spares the base's releases the waits that say nothing about an upgrade, at five seconds each.

    An unchanged addon keeps the settings afterwards, so that they are no change by themselves.
    """
    for (name, owner), items in old.held.items():
        if owner in old.contents[name].packages:
            hooks = [item for item in items if item.is_hook]
            shortcuts = {
                "disableWait": all(is_built_in(item.kind[0]) for item in items),  # the judge sees to those
                "disableHooks": bool(hooks) and all(map(_leaves_no_trace, hooks)),
            }
            for side in (old,) if name in change.changed else (old, new):
                side.shortcuts[owner] = {key: True for key in shortcuts if shortcuts[key]}


def _leaves_no_trace(hook: Item) -> bool:
    """Tells whether an installation may skip a hook: it leaves nothing, and no upgrade runs it too."""
    annotations = hook.data["metadata"]["annotations"]
    is_deleted = "hook-succeeded" in str(annotations.get("helm.sh/hook-delete-policy"))
    events = str(annotations.get("helm.sh/hook"))
    return "install" not in events or (is_deleted and "upgrade" not in events)


def _flatten(addons: Addons, names: Collection[str], used: Collection[Kind]) -> None:
    for name in names:
        contents, owners = addons.contents[name], [owner for addon, owner in addons.held if addon == name]
        items = [item for owner in owners for item in addons.held.pop((name, owner))]
        namespaces = (item for need, item in given_by(items).items() if need.kind == "Namespace")
        found = {}
        for item in (*namespaces, *items):  # a release may make its Namespace without a template for it
            identity, data = item.identity(), item.data
            if item.by_helm:  # with Helm's marks, by which another release is refused the same object
                data = as_applied(item, identity.namespace, contents.owners[item.owner])
            if (
                identity.name
                and str(identity) not in contents.owners
                and not (item.is_hook and pod_spec(item))
            ):
                found[identity] = Item(_slim(data, used) if is_crd(data) else data)
        addons.held[name, ""] = [*found.values()]
        addons.flattened.add(name)


def _slim(crd: Object, used: Collection[Kind]) -> Object:
    if defined_kind(crd) in used:
        return crd
    versions = [
        {key: version.get(key) for key in ("name", "served", "storage")} | {"schema": ANY_OBJECT}
        for version in maps(dig(crd, "spec", "versions"))
    ]
    return {**crd, "spec": {**crd["spec"], "versions": versions}}
