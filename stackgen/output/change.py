"""What one cluster's folder should hold, and what happens to it on the way there."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from stackgen.base import limits
from stackgen.base.errors import Problem
from stackgen.compiler.pipeline import Compiled, Compiler
from stackgen.model.files import FileTree
from stackgen.model.layout import STATE_FILE, cluster_in
from stackgen.model.loss import Loss
from stackgen.model.plan import ClusterPlan
from stackgen.output.folder import Delta, Folder
from stackgen.output.guard.allow_removal import mark_consents_used
from stackgen.output.guard.hubs import HubContract
from stackgen.output.state.cluster_state import ClusterState, dump_cluster_state
from stackgen.output.state.derive import state_of
from stackgen.output.state.waves import with_wave

if TYPE_CHECKING:  # building takes long to import
    from stackgen.output.inside import Inside, Unbuilt


@dataclass(kw_only=True)
class ClusterChange:
    """What happens to one cluster's folder."""

    folder: str
    status: Literal["unchanged", "added", "changed", "removed"] = "unchanged"
    delta: Delta = field(default_factory=Delta)
    losses: list[Loss] = field(default_factory=list)
    hazards: list[tuple[str, str, str]] = field(default_factory=list)  # addon, why the order matters, hint
    problems: list[Problem] = field(default_factory=list)
    subscribed: list[str] = field(default_factory=list)  # its channels' stacks, if no rollout made this
    unreleased: list[str] = field(default_factory=list)  # the addons that change past those waves
    contract: HubContract | None = None
    digests: dict[str, str] = field(default_factory=dict)  # the new ones by addon, under `scope: fleet`
    unbuilt: Unbuilt | None = None  # only until a deep comparison has built it
    inside: Inside | None = None
    is_left_out: bool = False  # of a sample
    review: Any = None  # what the `review` of `compare` returned

    @property
    def cluster(self) -> str:
        return cluster_in(self.folder)

    @property
    def is_stale(self) -> bool:
        """Tells whether the folder differs from what the inputs render to, stray files included."""
        return bool(self.delta or self.delta.strays)

    @property
    def written(self) -> list[str]:
        return [*self.delta.writes, *([STATE_FILE] if self.delta.state else [])]


class NewOutput(NamedTuple):
    """What one cluster's folder should hold."""

    compiled: Compiled
    state: ClusterState
    files: FileTree  # with the state file


class Sides(NamedTuple):
    """Both sides of one cluster's change. They are too big to keep, so only a `review` sees them."""

    folder: Folder
    old: ClusterState | None
    new: ClusterState | None
    plan: ClusterPlan | None
    built: Compiled | None = None  # unless the cache has spared that


Review = Callable[[ClusterChange, Sides], Any]


def new_output(compiler: Compiler, name: str) -> tuple[NewOutput | None, list[Problem]]:
    """Compiles one cluster's folder, and returns it with its problems. With errors there is no result."""
    compiled, problems = compiler.compile(name)
    if not compiled:
        return None, problems
    state = with_wave(state_of(compiled.rendered, compiled.plan), compiled.plan, compiler.fleet)
    state = mark_consents_used(state, name, compiler.fleet)
    files = {**compiled.rendered.files, STATE_FILE: dump_cluster_state(state)}
    if len(files[STATE_FILE]) > limits.FILE_BYTES:
        message = f"{STATE_FILE} would be over {limits.FILE_BYTES >> 20} MiB"
        mark, hint = compiled.plan.cluster.layer.mark, "give the cluster fewer objects and files"
        return None, [*problems, Problem(message, mark, hint, cluster=name)]
    return NewOutput(compiled, state, files), problems
