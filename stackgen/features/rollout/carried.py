"""Changes to the inputs that nobody has rendered yet, and that a step would deliver along with a release."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from stackgen.adapters.parallel import map_all
from stackgen.base.errors import RefusedError, join_names
from stackgen.compiler.pipeline import Compiler
from stackgen.model.fleet import Fleet
from stackgen.model.inputs.rollout import Channel, Member, RolloutState
from stackgen.model.layout import SYNC_FILE
from stackgen.output.change import new_output
from stackgen.output.guard.reach import changed_addons, outside_rollouts, skipped_waves
from stackgen.output.state.previous import read_cluster_state
from stackgen.output.workspace import Workspace


class Pending(NamedTuple):
    changed: list[str]  # addons, and sync.yaml
    stacks: list[str]  # whose waves that passes by


def as_rendered(work: Workspace, fleet: Fleet, clusters: Iterable[str], but: Collection[str] = ()) -> Fleet:
    """Returns the fleet with these clusters on the releases of their output, `but` for some rollouts."""
    members: dict[tuple[str, str], dict[str, Member]] = {}
    for name in clusters:
        state = read_cluster_state(work.output, fleet.clusters[name].folder)
        for stack, choice in state.get("stacks", {}).items() if state else ():
            if "channel" in choice and f"{stack}/{choice['channel']}" not in but:
                members.setdefault((stack, choice["channel"]), {})[name] = Member(release=choice["release"])
    states = dict(fleet.states)
    for (stack, name), rendered in members.items():
        channels = states.get(stack, RolloutState()).channels
        release = next(iter(rendered.values())).release
        if stack in fleet.unreadable_states:
            channels = {name: Channel(target=release, phase="finished", finished=[release]), **channels}
        if channel := channels.get(name):
            held = channel.clusters
            behind = {
                key: m for key, m in rendered.items() if key not in held or held[key].release != m.release
            }
            channel = channel.model_copy(update={"clusters": held | behind})
            states[stack] = RolloutState(channels={**channels, name: channel})
    return replace(fleet, states=states)


@dataclass
class Carried:
    """Finds what a plain render would change on a cluster, if no release moved."""

    work: Workspace
    _found: dict[str, Pending] = field(default_factory=dict)

    def on(self, clusters: Collection[str]) -> dict[str, Pending]:
        """Returns the pending changes of those clusters that have any."""
        work, missing = self.work, [name for name in clusters if name not in self._found]
        compiler = work.compiler.using(as_rendered(work, work.compiler.fleet, missing))
        found = map_all(lambda name: self._pending(compiler, name), missing, "Checking", work.reporter)
        self._found.update(zip(missing, found, strict=True))
        return {name: self._found[name] for name in clusters if any(self._found[name])}

    def refuse_strict(self, clusters: Collection[str]) -> None:
        """Raises if one of these clusters would get a change that `render` refuses under `strict`."""
        fleet, pending = self.work.compiler.fleet, self.on(clusters)
        if any(fleet.rollout.policy(stack).strict for each in pending.values() for stack in each.stacks):
            reached = {name: each.stacks for name, each in self.on(fleet.clusters).items()}
            skipped = skipped_waves(fleet, reached)
            if skipped and skipped.strict and (hit := sorted(pending.keys() & skipped.clusters)):
                changed = sorted({addon for name in hit for addon in pending[name].changed})
                raise RefusedError(
                    f"{join_names(hit)} would also get a change to {join_names(changed) or 'its stacks'} "
                    "that is in no release, and that `strict` refuses",
                    hint="render that change wave by wave, or revert it, or pass --skip-waves",
                )

    def _pending(self, compiler: Compiler, name: str) -> Pending:
        folder = compiler.fleet.clusters[name].folder
        old, (new, _) = read_cluster_state(self.work.output, folder), new_output(compiler, name)
        if not old or not new:
            return Pending([], [])
        resynced = not self.work.baseline.folder(folder).holds(SYNC_FILE, new.files[SYNC_FILE])
        changed = [*changed_addons(old, new.state), *[SYNC_FILE] * resynced]
        return Pending(changed, outside_rollouts(old, new.state, resynced=resynced))
