"""Under `scope: fleet`, a narrowed render can give a later wave a change that an earlier one's output lacks.

The earlier wave would pass that commit at once, having proved nothing. So the output is marked as partial
until the rest is rendered, and no wave takes a commit that has the mark.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from stackgen.adapters.disk.atomic import write_file
from stackgen.adapters.disk.files import DiskFiles
from stackgen.adapters.parallel import map_all
from stackgen.base.errors import join_names
from stackgen.compiler.pipeline import Compiler
from stackgen.model.fleet import Cluster
from stackgen.model.inputs.rollout import wave_of
from stackgen.model.layout import PARTIAL_FILE
from stackgen.model.selection import Selection
from stackgen.output.change import new_output
from stackgen.output.changeset import ChangeSet
from stackgen.output.state.cluster_state import ClusterState
from stackgen.output.state.previous import read_cluster_state
from stackgen.output.workspace import Workspace


@contextmanager
def marking_partial(work: Workspace, changes: ChangeSet) -> Iterator[None]:
    """Surrounds the writing of the output. The mark names the last wave that is ahead, and who is behind."""
    file, fleet = work.output / PARTIAL_FILE, changes.fleet
    waves = [wave.name for wave in fleet.rollout.fleet_waves]

    def number(cluster: Cluster) -> int:
        wave = wave_of(fleet.rollout.fleet_waves, cluster.labels)
        return waves.index(wave.name) if wave else 0

    rendered, ahead = {change.cluster for change in changes.clusters}, 0
    if fleet.rollout.is_staged and (fleet.narrowed or not rendered >= fleet.clusters.keys()):
        moving = (
            x.cluster for x in changes.clusters if x.status == "changed" and x.cluster in fleet.clusters
        )
        ahead = max((number(fleet.clusters[name]) for name in moving), default=0)
        if file.is_file():
            marked = file.read_text(errors="replace").partition("\n")[0]
            ahead = max(ahead, waves.index(marked) if marked in waves else len(waves) - 1)
    if ahead:
        write_file(file, f"{waves[ahead]}\n".encode())  # first, in case this run is killed
    yield
    behind = []
    if ahead:
        whole = Compiler.load(DiskFiles(work.root), Selection(), lenient=True)
        names = [
            x for x, cluster in whole.fleet.clusters.items() if x not in rendered and number(cluster) < ahead
        ]
        stale = map_all(lambda name: _is_behind(work, whole, name), names, "Checking", work.reporter)
        behind = [name for name, is_stale in zip(names, stale, strict=True) if is_stale]
        behind += sorted(whole.fleet.cluster_names - {*whole.fleet.clusters, *whole.fleet.retired})
    if not behind:
        file.unlink(missing_ok=True)
        return
    write_file(file, "\n".join([waves[ahead], *behind, ""]).encode())
    message = f"the output of {join_names(behind)} is behind that of wave {waves[ahead]}, which comes later"
    changes.warnings.warn(message, None, "no wave takes this output until those are rendered too")


def _is_behind(work: Workspace, compiler: Compiler, name: str) -> bool:
    """Tells whether a cluster's output may lack a change that travels in waves."""
    old = read_cluster_state(work.output, compiler.fleet.clusters[name].folder)
    new, _ = new_output(compiler, name)
    return bool(old and (not new or _staged(old) != _staged(new.state)))


def _staged(state: ClusterState) -> dict[str, str]:
    return {name: x["digest"] for name, x in state["addons"].items() if not x.get("immediate")}
