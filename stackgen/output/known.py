"""Which clusters have had output, even where it has since been deleted, damaged or moved."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

from stackgen.compiler.pipeline import Compiler
from stackgen.model.layout import cluster_in
from stackgen.output.baseline import Baseline
from stackgen.output.state.cluster_state import ClusterState
from stackgen.output.state.previous import PreviousState, read_previous, state_path


@dataclass(frozen=True, kw_only=True)
class KnownOutput:
    baseline: Baseline
    present: list[str]  # the baseline's folders
    removed: list[str]  # those of the selected clusters that left the inventory, or changed their hub
    swept: list[str]  # those that a commit deleted along with a selected cluster's
    recovered: dict[str, bytes]  # state files from git, or from where the output was
    blind: bool  # a cluster that seems new may have had output in commits that the clone leaves out

    def previous(self, path: str) -> PreviousState:
        """Returns what one of the selected or removed folders held."""
        return self._read(path, self.recovered.get(path))

    def staying(self, path: str) -> ClusterState | None:
        """Returns the state of a folder that is not selected, and so stays as it is."""
        lost = [] if self.baseline.folder(path).has_state() else [path]
        return self._read(
            path, self.baseline.history.committed(lost).get(path, self.recovered.get(path))
        ).state

    def followed(self) -> list[str]:
        """Lists the folders that clusters may follow: the baseline's, and those that only git still has."""
        in_git = (path for path in self.baseline.history.folders() if not self.baseline.was_removed(path))
        return [*{*self.present, *in_git}]

    def _read(self, path: str, committed: bytes | None) -> PreviousState:
        baseline = self.baseline
        file, earlier = state_path(baseline.output, path), partial(baseline.history.earlier, path)
        return read_previous(baseline.folder(path), file, committed, earlier)


def find_known_output(compiler: Compiler, baseline: Baseline, only: list[str] | None) -> KnownOutput:
    """Looks for the earlier output of the selected clusters, or of `only` those. Git is asked only if needed.

    It raises if the selection matches nothing, and leaves warnings in the compiler's problems.
    """
    clusters, history = compiler.fleet.clusters, baseline.history
    folders = (clusters[name].folder for name in (clusters if only is None else only))
    forgotten = [path for path in folders if not baseline.folder(path).has_state()]
    present, swept = baseline.folders(), history.swept_away(forgotten)
    in_git = history.folders() if forgotten or compiler.may_remove else ()
    left = compiler.left_behind([*present, *swept, *in_git])
    left = [path for path in left if only is None or cluster_in(path) in only]
    recovered = swept | history.committed(left)
    removed = [
        path
        for path, folder in zip(left, map(baseline.folder, left), strict=True)
        if path in recovered or folder.is_ours() or folder.is_unfinished()
    ]
    compiler.require_match(removed)
    recovered |= history.last_committed(forgotten)
    if forgotten:
        recovered = _before_the_move(compiler, baseline, forgotten) | recovered
    if blind := bool(set(forgotten) - recovered.keys()) and baseline.is_blind():
        message = "the guard needs the history that this clone leaves out"
        compiler.problems.warn(message, None, "run `git fetch --unshallow`")
    return KnownOutput(
        baseline=baseline, present=present, removed=removed, swept=[*swept], recovered=recovered, blind=blind
    )


def _before_the_move(compiler: Compiler, baseline: Baseline, folders: list[str]) -> dict[str, bytes]:
    if outputs := baseline.former_outputs(set(folders)):
        message = f"the clusters may still follow the output in {outputs[0]}"
        compiler.problems.warn(message, None, "apply each new sync.yaml, then delete that folder")
    found = ((path, baseline.former_state(output, path)) for output in outputs for path in folders)
    return {path: content for path, content in found if content is not None}
