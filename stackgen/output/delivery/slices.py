"""What each cluster's branch holds of the committed output."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from stackgen.adapters.git.trees import Content, Entry
from stackgen.base.errors import InputError
from stackgen.model import layout
from stackgen.model.inputs.fields import check_name
from stackgen.model.layout import APPLIED_BY_HUB


class Slice(NamedTuple):
    folder: str
    content: Content


def slice_output(listing: Mapping[str, Entry], prefix: str) -> dict[str, Slice]:
    """Cuts the output into each cluster's part. `listing` has its files, which stay under `prefix`."""
    children: dict[str, list[str]] = {}
    for path in listing:
        children.setdefault(path.rpartition("/")[0], []).append(path)

    def is_cluster(folder: str) -> bool:
        # Either will do: a hub that lost sight of a spoke for one missing file would uninstall it.
        marked = any(f"{folder}/{name}" in listing for name in (layout.SYNC_FILE, layout.STATE_FILE))
        return marked and _is_name(layout.cluster_in(folder))

    def paths_of(folder: str) -> list[str]:
        spokes = f"{folder}/{layout.SPOKES_FOLDER}"
        if spokes not in children:
            return [folder]
        paths = [path for path in children[folder] if path != spokes]
        for path in children[spokes]:
            paths += [f"{path}/{name}" for name in APPLIED_BY_HUB] if is_cluster(path) else [path]
        return [path for path in paths if path in listing]

    tops = children.get("", [])
    nested = [path for top in tops for path in children.get(f"{top}/{layout.SPOKES_FOLDER}", ())]
    slices: dict[str, Slice] = {}
    for folder in filter(is_cluster, [*nested, *tops]):  # a spoke's branch is there before its hub asks
        # A merge can leave a cluster that changed its hub with two folders. Both are then followed.
        content = slices.setdefault(layout.cluster_in(folder), Slice(folder, {})).content
        content |= {prefix + path: listing[path] for path in paths_of(folder)}
    return slices


def _is_name(name: str) -> bool:
    try:
        check_name(name)
    except InputError:
        return False
    return True
