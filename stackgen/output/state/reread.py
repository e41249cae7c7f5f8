"""Corrects a state's list of objects from the output, since an older stackgen may have misread kustomize."""

from __future__ import annotations

from collections.abc import Collection
from contextlib import suppress
from typing import Any, cast

from stackgen.base.errors import InputError
from stackgen.base.tree import dig
from stackgen.compiler.manifests.collect import Collector
from stackgen.model import layout
from stackgen.model.digest import digest_of
from stackgen.model.files import Files, read_folder
from stackgen.model.flux_names import is_kustomization
from stackgen.model.plan import Object
from stackgen.output.state.cluster_state import AddonState, ClusterState
from stackgen.output.state.derive import addon_state
from stackgen.output.state.recover import read_addon
from stackgen.yamlio.emit import emit

_LISTS = ("objects", "unpruned", "balancers")


def with_objects_reread(state: ClusterState, files: Files, names: Collection[str]) -> ClusterState:
    """Returns the state with the objects of some addons as their folders give them.

    A folder counts only while it has the state's digest, so an edit by hand can't make the guard forget.
    """
    addons, collector = dict(state["addons"]), Collector(files)
    with suppress(InputError):
        for data in (resource.data for resource in collector.objects(layout.ADDONS_FILE, None)):
            name = dig(data, "metadata", "labels", layout.ADDON_LABEL)
            if name not in names or name not in addons or not is_kustomization(data):
                continue
            if _digest(data, files, name) == addons[name]["digest"]:
                found: dict[str, Any] = {**addon_state(name, read_addon(collector, name, data)[0], None)}
                lists = {key: found.get(key, []) for key in _LISTS}
                addons[name] = cast(AddonState, {**addons[name], **lists})
    return {**state, "addons": addons}


def _digest(kustomization: Object, files: Files, name: str) -> str:
    """Returns the digest that an addon's Kustomization and folder would get now."""
    spec = _without(kustomization.get("spec"), "commonMetadata", "annotations", layout.DIGEST)
    return digest_of(emit(spec or {}), read_folder(files, f"addons/{name}"))


def _without(data: Any, key: str, *below: str) -> Any:
    """Returns a copy without the value at a path, and without the maps that this leaves empty."""
    if not isinstance(data, dict) or key not in data:
        return data
    rest = _without(data[key], *below) if below else None
    return {**data, key: rest} if rest else {other: value for other, value in data.items() if other != key}
