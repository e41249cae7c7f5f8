"""A cluster's new output from its last, when only the values or versions of some addons have changed.

Those reach no other addon, and no check between addons but that of versions, which planning makes. Whatever
turns out otherwise gives no result here, and the cluster is compiled whole.
"""

from __future__ import annotations

import json
from collections.abc import Collection
from typing import NamedTuple

from stackgen.base.errors import Problem
from stackgen.compiler.flux.cluster import document_of
from stackgen.compiler.pipeline import Compiler
from stackgen.model.files import FileTree
from stackgen.model.layout import ADDONS_FILE, STATE_FILE, join_documents
from stackgen.model.plan import ClusterPlan
from stackgen.output.folder import Folder
from stackgen.output.staged.documents import Name, split_documents
from stackgen.output.state.cluster_state import AddonState, ClusterState, dump_cluster_state
from stackgen.output.state.derive import addon_state
from stackgen.output.state.waves import with_wave


class Spliced(NamedTuple):
    plan: ClusterPlan
    old: ClusterState
    new: ClusterState
    files: FileTree  # those that were built again, with the state file


def splice(
    compiler: Compiler, cluster: str, last: Folder, warnings: list[Problem], changed: Collection[str]
) -> Spliced | None:
    """Builds the `changed` addons into the folder that this stackgen rendered `last`, with `warnings`."""
    old: ClusterState = json.loads(last.read(STATE_FILE) or b"")
    names = {name: x["kustomization"].partition("/")[::2] for name, x in old["addons"].items()}
    if not (compiled := compiler.compile_some(cluster, changed, names)):
        return None
    plan, addons, problems = compiled
    fresh = {name: addon_state(name, addon, plan) for name, addon in addons.items()}
    fresh = with_wave({**old, "addons": fresh}, plan, compiler.fleet)["addons"]
    if problems != warnings or any(_rest(fresh[name]) != _rest(old["addons"][name]) for name in fresh):
        return None
    documents, files = split_documents(last.read(ADDONS_FILE) or b""), FileTree()
    for name, addon in addons.items():
        had = {path for path in old["files"] if path.startswith(f"addons/{name}/")}
        if not had <= addon.files.keys() <= set(old["files"]):
            return None
        files |= addon.files
        documents[Name("Kustomization", fresh[name]["kustomization"])] = document_of(addon)
    new: ClusterState = {**old, "addons": old["addons"] | fresh}
    files |= {ADDONS_FILE: join_documents([*documents.values()]), STATE_FILE: dump_cluster_state(new)}
    return Spliced(plan, old, new, files)


def _rest(addon: AddonState) -> dict[str, object]:
    return {key: value for key, value in addon.items() if key not in ("digest", "version")}
