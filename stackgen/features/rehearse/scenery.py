"""The addons that a change only needs, in the form that is quickest to install.

They are the same on both sides, so nothing is learnt from watching Helm install them. Most of the time would
go on the schemas of CRDs that nothing in the rehearsal uses.
"""

from __future__ import annotations

from collections.abc import Collection

from stackgen.base.tree import dig
from stackgen.deep.content.contents import Item, Kind, defined_kind, is_crd, maps
from stackgen.deep.content.metadata import as_applied
from stackgen.features.rehearse.delivery import Addons
from stackgen.features.rehearse.needs import given_by, pod_spec
from stackgen.features.rehearse.placeholders import ANY_OBJECT
from stackgen.model.plan import Object


def flatten(addons: Addons, names: Collection[str], used: Collection[Kind]) -> None:
    """Turns each named addon into plain manifests of all that it installs, unless some of that is unknown."""
    for name in (name for name in names if name in addons.contents and addons.contents[name].whole):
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
