"""The scenery of a rehearsal: its unchanged addons, in the form that is quickest to install.

They are the same on both sides, so nothing is learnt from watching Flux and Helm install them. Most of
the time would go on the schemas of CRDs that no changed addon uses.
"""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

from stackgen.base.tree import dig
from stackgen.deep.content.contents import Item, Kind, defined_kind, is_crd, maps
from stackgen.deep.content.metadata import as_applied
from stackgen.features.rehearse.change import Change
from stackgen.features.rehearse.delivery import Addons
from stackgen.features.rehearse.needs import given_by, pod_spec
from stackgen.features.rehearse.placeholders import ANY_OBJECT
from stackgen.features.rehearse.policies import policies_in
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
    everything = [item for items in new.items().values() for item in items]
    used |= {policy.parameter_kind for policy in policies_in(everything)}  # whose defaults a policy may read
    for side in (old, new):
        _flatten(side, names, used)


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
    """Returns a CRD that takes any object, or, if its kind is `used`, that has lost only its descriptions."""

    def slim(version: Object) -> Object:
        if defined_kind(crd) in used:
            return version | {
                "schema": {"openAPIV3Schema": _undescribed(dig(version, "schema", "openAPIV3Schema"))}
            }
        return {key: version.get(key) for key in ("name", "served", "storage")} | {"schema": ANY_OBJECT}

    return {**crd, "spec": {**crd["spec"], "versions": [*map(slim, maps(dig(crd, "spec", "versions")))]}}


def _undescribed(schema: Any) -> Any:
    if not isinstance(schema, dict):
        return schema
    inner = {key: _undescribed(schema[key]) for key in ("items", "additionalProperties") if key in schema}
    if isinstance(properties := schema.get("properties"), dict):
        inner["properties"] = {name: _undescribed(each) for name, each in properties.items()}
    return {key: value for key, value in schema.items() if key != "description"} | inner
