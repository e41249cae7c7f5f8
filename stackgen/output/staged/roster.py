"""Who is in the rollout: the clusters that the newest output has, each in the wave that it names."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from stackgen.model.fleet import Fleet
from stackgen.model.fleet_rollout import Edition, FleetRollout, Known, Member, WaveProgress
from stackgen.output.staged.outputs import Outputs


def enrol(state: FleetRollout, outputs: Outputs, emptied: Collection[str]) -> list[str]:
    """Brings the members up to the tip, and returns the new ones, which start on it.

    `emptied` are the members that have left, and whose branches show that.
    """
    born = []
    for name in emptied:
        del state.clusters[name]
    names = sorted({*emptied, *outputs.differing(state.seen, outputs.tip)})
    outputs.read_ahead([(name, Edition(outputs.tip)) for name in names], versions=False)
    for name in names:
        if not (content := outputs.stored(name, outputs.tip)) and name in state.clusters:
            state.clusters[name].wave = None
        if not content or content.flaw:
            continue
        if name not in state.clusters:
            state.clusters[name] = Member(edition=Edition(outputs.tip), good=Edition(outputs.tip))
            born.append(name)
        member = state.clusters[name]
        if member.wave != content.state.get("wave"):
            member.wave, member.turn = content.state.get("wave"), 0
    state.seen = outputs.tip
    return born


def line_up(state: FleetRollout, outputs: Outputs, waves: Sequence[str]) -> None:
    """Gives each wave its progress, in order. A new one starts from the oldest that any wave has passed."""
    if list(state.waves) != list(waves):
        editions = [x.passed for x in state.waves.values()] or [x.good for x in state.clusters.values()]
        start = min(editions, key=lambda x: outputs.position(x.commit), default=Edition(outputs.tip))
        turn = 1 + max((member.turn for member in state.clusters.values()), default=0)
        fresh = {name: WaveProgress(edition=start, passed=start, turn=turn) for name in waves}
        state.waves = {name: state.waves.get(name, fresh[name]) for name in waves}


def known_of(fleet: Fleet, before: Known) -> Known:
    """Returns what a step must remember of the inputs. Clusters that were not loaded stay as `before`."""
    loaded, names = fleet.clusters | fleet.retired, fleet.cluster_names
    contexts = before.contexts | {name: cluster.context for name, cluster in loaded.items()}
    retired = {name for name in before.retired if name not in loaded} | fleet.retired.keys()
    unchecked = {"waves": {"__all__": {"checks"}}}
    return Known(
        settings=fleet.rollout.model_dump(
            mode="json", by_alias=True, exclude_defaults=True, exclude=unchecked
        ),
        contexts={name: context for name, context in sorted(contexts.items()) if context != name},
        retired=sorted(name for name in retired if name in names or fleet.narrowed),
        guarded_kinds=list(fleet.guarded_kinds),
        oci=oci.model_dump(by_alias=True, exclude_defaults=True) if (oci := fleet.repository.oci) else None,
    )
