"""What a cluster's folder held: from its memory, or failing that from git and from the output itself."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from stackgen.adapters.disk.files import DiskFiles
from stackgen.base.errors import InputError
from stackgen.model.layout import ADDONS_FILE, MEMORY_FILE
from stackgen.output.folder import ClusterFolder
from stackgen.output.state.cluster_state import Memory, distrust, parse_memory
from stackgen.output.state.damage import lacks_addons, lacks_from, may_lack_more, piece_together
from stackgen.output.state.history import History
from stackgen.output.state.recover import recover


@dataclass
class Past:
    memory: Memory | None = None
    owned: set[str] = field(default_factory=set)
    pieced: bool = False  # the folder's own memory is lost
    unknown: bool = False  # there was output, and nothing says what it held


def recall(output: Path, path: str, history: History, committed: bytes | None) -> Past:
    """`committed` is the memory's last version in git, where the caller has it at hand."""
    folder, file = ClusterFolder(output, path), _file(output, path)
    if memory := _stored(folder, file):
        return Past(memory, set(memory["files"]))
    in_git = _first_whole([committed] if committed else [], file)
    if not in_git and (committed is not None or folder.has_memory()):
        in_git = _first_whole(history.earlier(path), file)
    known = [memory for memory in (_recovered(folder), in_git) if memory]
    if not known:
        return Past(unknown=committed is not None or folder.is_ours())
    memory = distrust(piece_together(known))
    return Past(memory, set(memory["files"]), pieced=True)


def read_memory(output: Path, path: str) -> Memory | None:
    """What the working copy's output holds in a cluster's folder."""
    folder = ClusterFolder(output, path)
    return _stored(folder, _file(output, path)) or _recovered(folder)


def _file(output: Path, path: str) -> str:
    return f"{output.name}/{path}/{MEMORY_FILE}"


def _stored(folder: ClusterFolder, file: str) -> Memory | None:
    content = folder.read(MEMORY_FILE)
    memory = parse_memory(content, file) if content else None
    if not memory or folder.is_unfinished():  # then the output is ahead of the memory, as it should be
        return memory
    if lacks_addons(memory):
        return None
    recovered = _recovered(folder) if may_lack_more(memory, folder.read(ADDONS_FILE) or b"") else None
    return None if recovered and lacks_from(memory, recovered) else memory


def _first_whole(versions: Iterable[bytes], file: str) -> Memory | None:
    memories = (parse_memory(content, file) for content in versions)
    return next((memory for memory in memories if memory and not lacks_addons(memory)), None)


def _recovered(folder: ClusterFolder) -> Memory | None:
    try:
        return recover(DiskFiles(Path(folder.path))) if folder.is_ours() else None
    except InputError:
        return None
