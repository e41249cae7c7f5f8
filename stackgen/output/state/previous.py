"""What a cluster's folder held: from its state file, or failing that from git and the output itself."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path

from stackgen.base import limits
from stackgen.base.errors import InputError, over_size
from stackgen.model.layout import ADDONS_FILE, STATE_FILE
from stackgen.output.disk_folder import DiskFolder
from stackgen.output.folder import Folder
from stackgen.output.state.cluster_state import ClusterState, distrust, parse_cluster_state
from stackgen.output.state.damage import lacks_addons, lacks_from, may_lack_more, piece_together
from stackgen.output.state.recover import recover


@dataclass
class PreviousState:
    state: ClusterState | None = None
    owned: set[str] = field(default_factory=set)
    pieced: bool = False  # the folder's own state file is lost
    unknown: bool = False  # there was output, and nothing says what it held


def read_previous(
    folder: Folder, file: str, committed: bytes | None, earlier: Callable[[], list[bytes]]
) -> PreviousState:
    """Returns what a folder held. `file` names its state file in messages.

    `committed` is that file's last version in git, where the caller has it at hand. `earlier` gives the
    versions before, and is called only if they are needed.
    """
    if state := _stored(folder, file):
        return PreviousState(_with_pools(state, folder), set(state["files"]))
    in_git = _first_whole([committed] if committed else [], file)
    if not in_git and (committed is not None or folder.has_state()):
        in_git = _first_whole(earlier(), file)
    known = [state for state in (_recovered(folder), in_git) if state]
    if not known:
        return PreviousState(unknown=committed is not None or folder.is_ours())
    state = distrust(piece_together(known))
    return PreviousState(state, set(state["files"]), pieced=True)


def read_cluster_state(output: Path, path: str) -> ClusterState | None:
    """Returns what the working copy's output holds in a cluster's folder."""
    folder = DiskFolder(output, path)
    return _stored(folder, state_path(output, path)) or _recovered(folder)


def state_path(output: Path, path: str) -> str:
    """Returns the name that messages give to a folder's state file."""
    return f"{output.name}/{path}/{STATE_FILE}"


def _stored(folder: Folder, file: str) -> ClusterState | None:
    content = folder.read(STATE_FILE)
    if content and len(content) > limits.FILE_BYTES:
        hint = "stackgen writes none that big; restore it from git, or delete it and render again"
        raise over_size(file, limits.FILE_BYTES, hint)
    state = parse_cluster_state(content, file) if content else None
    if not state or folder.is_unfinished():  # then the output is ahead of the state, as it should be
        return state
    if lacks_addons(state):
        return None
    recovered = _recovered(folder) if may_lack_more(state, folder.read(ADDONS_FILE) or b"") else None
    return None if recovered and lacks_from(state, recovered) else state


def _with_pools(state: ClusterState, folder: Folder) -> ClusterState:
    """Adds the worker pools from the output to a state that an older stackgen wrote without them."""
    lacking = [
        name for name, addon in state["addons"].items() if "topologies" in addon and "pools" not in addon
    ]
    if lacking and (recovered := _recovered(folder)):
        for name in recovered["addons"].keys() & lacking:
            state["addons"][name]["pools"] = recovered["addons"][name].get("pools", {})
    return state


def _first_whole(versions: Iterable[bytes], file: str) -> ClusterState | None:
    states = (parse_cluster_state(content, file) for content in versions)
    return next((state for state in states if state and not lacks_addons(state)), None)


def _recovered(folder: Folder) -> ClusterState | None:
    try:
        return recover(folder.as_files()) if folder.is_ours() else None
    except InputError:
        return None
